# shellcheck shell=bash
# `dlmend report` on the logs of many jobs, users and ranks.

# The first release wrote this log.
RELEASED=$KIT/data/first-release.jsonl

# record EVENT LIBRARY [FIELD=VALUE...]
record() {
  local each
  printf '{"schema":1,"event":"%s","request":"libext.so","error":"no %s"' "$1" "$2"
  for each in "${@:3}"; do printf ',"%s":"%s"' "${each%%=*}" "${each#*=}"; done
  printf ',"findings":[{"fault":"missing","name":"%s"}],"reason":null}\n' "$2"
}
# The summary goes to standard output, and would pass for an all-clear.
assert_no_summary() { holds test "$(cat mended.out)" = 'exit 2'; }

case_a_released_log_opens_whole() {
  cli 1 report --json "$RELEASED"
  assert_json 'j["records"] == 5 and not any(j["unread"].values()) and "node03" in j["differing_hosts"]'
  cli 1 report "$RELEASED"
  says '^node03 differs from the rest'
  says '^ranks 0-1 on node\[01-02\]: repaired torch_npu/_C.so with /usr/local/Ascend/'
}

case_a_log_however_it_was_saved() {
  local file
  mkdir saved
  /usr/bin/python3 - "$RELEASED" <<'END'
import json, sys
text = open(sys.argv[1]).read()
records = [json.loads(line) for line in text.splitlines()]
def save(name, text, encoding="utf-8"):
    open("saved/" + name, "w", encoding=encoding).write(text)
save("array", json.dumps(records))
save("pretty array", json.dumps(records, indent=2, sort_keys=True))
save("pretty records", "\n".join(json.dumps(each, indent="\t") for each in records))
save("unindented", "\n".join(json.dumps(each, indent=0, sort_keys=True) for each in records))
save("one line", text.replace("\n", ""))
save("windows", text.replace("\n", "\r\n"), "utf-16")
save("joined", "".join("\ufeff" + line + "\n\n" for line in text.splitlines()))
save("数字", "\n".join(json.dumps(each) for each in records))
END
  cli 1 report "$RELEASED"
  cp mended.err expected
  for file in saved/*; do
    cli 1 report "$file"
    same expected mended.err
  done
}

case_records_amid_a_jobs_output() {
  { echo "[rank0]: step 1 {'loss': 0.3} {"; sed 's/^/0: /' "$RELEASED"; echo '{"loss": 0.2}'; } >slurm-1.out
  cli 1 report --json slurm-1.out
  says 'slurm-1.out:1: '
  assert_json 'j["records"] == 5 and j["unread"]["damaged"] == 0'
}

case_directories_of_directories() {
  mkdir -p logs/ada/1 logs/.bo/2 logs/empty
  cli 0 report logs
  says 'no repair and no failure was logged'
  record repaired liba.so >logs/ada/1/node.log
  record would-repair libb.so >logs/.bo/2/no-suffix
  ln -s .. logs/ada/loop
  cli 1 report --json logs/ logs/ada/1/node.log
  assert_json 'j["records"] == 2'
}

case_other_files_beside_the_logs() {
  mkdir logs
  echo 'step 1' >logs/slurm-1.out
  cli 2 report logs
  assert_no_summary
  record repaired liba.so >logs/a.jsonl
  cp "$LOAD" logs/core
  mkfifo logs/pipe
  cli 0 report logs
  says 'logs/slurm-1.out is not a log'
  says '^not counted: 3 other files'
}

case_no_all_clear_without_every_log() {
  native
  mkdir -p logs/private
  record repaired liba.so >logs/a.jsonl
  record unrepaired libb.so | gzip >logs/b.jsonl.1
  cli 2 report logs
  says 'logs/b.jsonl.1 is compressed'
  says 'repaired libext.so'
  ln -sf gone logs/b.jsonl.1
  cli 2 report logs
  rm logs/b.jsonl.1
  chmod 0 logs/private
  ON_TARGET=(setpriv --bounding-set=-all --inh-caps=-all)
  cli 2 report logs
  says 'logs/private: Permission denied'
}

case_no_all_clear_without_every_failure() {
  local damage
  record repaired liba.so >good
  record unrepaired libb.so >bad
  for damage in 'head -c 60' 'tail -c 60' 'sed s/,/,,/' 'sed s/unrepaired/later-event/' 'sed s/\"/\\\\\"/g'; do
    { cat good; sh -c "$damage" <bad; } >log
    cli 2 report log
    says 'log:2: '
    says '^not counted: 1 damaged record'
  done
  { echo '['; cat good; } >log
  cli 2 report log
  says 'the array was cut off'
  head -c 15 good >log
  cli 2 report log
  assert_no_summary
  cat good >>log # a killed process, and then another
  cli 0 report log
  says '^not counted: 1 cut-off record'
}

case_since() {
  local limit
  {
    record unrepaired libold.so "time=$(date -u -d '3 days ago' +%FT%T.000Z)"
    record repaired libnew.so "time=$(date -u -d '1 hour ago' +%FT%T.000Z)"
  } >log
  for limit in 2d 90m "$(date -u -d '2 days ago' +%F)"; do
    cli 0 report --since "$limit" log
    says '^1 record from before .* not shown'
  done
  cli 1 report --since 1w log
  cli 0 report --since 10m log
  says 'no repair and no failure was logged since'
  cli 2 report --since 01/02/2026 log
  cli 2 report --since '' log

  record unrepaired liba.so time=2026-12-25T00:30:00.000Z >log
  cli 0 report --since 2026-12-25T08:00 log
  with TZ=CST-8
  cli 1 report --since 2026-12-25T08:00 log
  record unrepaired liba.so >log
  cli 1 report --since 1h log
  says 'keeps 1 record with no readable time'
}

case_which_library_hits_the_most_jobs() {
  local each
  {
    for each in 1 2 3 4 5; do record unrepaired libonce.so user=ada job=1 host=n$each program=/bin/a; done
    for each in 2 3; do record would-repair libtwice.so user=bo job=$each host=n1 program=/bin/b; done
    record repaired libtwice.so host=n1
  } >log
  cli 1 report log
  holds diff - <(head -n 3 mended.out) <<'END'
jobs  users  hosts  failed  would repair  repaired  library (fault)
   2      1      1       0             2         1  libtwice.so (missing)
   1      1      5       5             0         0  libonce.so (missing)
END
  says '^2 jobs, user bo, 2 times on n1: would repair'
  never_says '^n(1|\[)' # hosts that ran different jobs are not compared
  cli 1 report --by user log
  says '^ +2 +1 +1 +0 +2 +0  bo \(libtwice.so\)'
  says '^ +- +- +1 +0 +0 +1  unknown'
  cli 1 report --json --by job log
  assert_json '[(row["name"], row["records"]) for row in j["by_job"]] == [("1", 5), ("2", 1), ("3", 1), (None, 1)]'
  cli 1 report --json --by program log
  assert_json '[row["name"] for row in j["by_program"]] == ["/bin/b", "/bin/a", None]'
  cli 1 report --json --by host log
  assert_json '[row["jobs"] for row in j["by_host"]] == [3, 1, 1, 1, 1]'
  cli 2 report --by colour log
}

case_a_failure_that_is_logged_again_at_exit_counts_once() {
  {
    record unrepaired liba.so pid=1 | sed 's/"reason"/"routine":true,&/'
    record unrepaired liba.so pid=2 | sed 's/"reason"/"routine":true,&/'
    record unrepaired liba.so pid=1 | sed 's/"reason"/"cure":["apt-get install liba"],&/'
  } >log
  cli 1 report log
  says '^1 time on .*failed libext.so'
  says '^  help: apt-get install liba$'
  says '^1 routine failure'
}

case_real_records_of_two_jobs() {
  local job
  native
  for job in 1 2; do
    gives gone/libgone$job.so value 1
    program app 'int value(void); int main(void) { return value(); }' gone/libgone$job.so
    rm -r gone
    with DLMEND_JSON="$T/logs/%u/%j/%h.jsonl" SLURM_JOB_ID=$job
    VIA=run mended ./app
  done
  cli 1 report logs
  says '^job 1, user .*failed .*app: .*libgone1.so'
  says '^job 2, user .*failed .*app: .*libgone2.so'
  cli 1 report --by program logs
  says '^ +2 +1 +1 +2 +0 +0  .*/app \(libgone1.so, libgone2.so\)'
}

case_the_module_to_load_is_shown() {
  record repaired libgsl.so.27 'module_load=module load GSL/2.7' >log
  cli 0 report log
  says '^  help: module load GSL/2.7$'
}

case_report_says_why_where_glibc_has_left_no_text() {
  program job 'int main(void) { if (!dlopen("/nowhere/libx.so", RTLD_NOW)) return puts(dlerror()), 1; }'
  mended DLMEND_JSON="$T/log.jsonl" ./job
  cli 1 report log.jsonl
  says 'failed /nowhere/libx.so: .*does not exist'
}
