# shellcheck shell=bash disable=SC2016
# The job under `dlmend fix`: its input, output and signals, the evidence for a step, and the store's lock.
# shellcheck source=tests/e2e/machines.sh
source "$KIT/machines.sh"

RULES=/etc/dlmend/rules

# build_broken_app [EXPRESSION]: ./app prints its value, or 7, with libacme.so.3, which only another conda environment has.
build_broken_app() {
  writable /var/lib
  system_is debian 12
  ACME=conda/envs/other/lib/libacme.so.3
  gives $ACME acme "${1:-7}"
  mkdir conda/envs/other/conda-meta
  runs app acme $ACME
  script stubs/apt-get '#!/bin/sh' 'exit 1'
  with MAMBA_ROOT_PREFIX="$T/conda" PATH="$T/stubs:$PATH" DLMEND="$DLMEND" RULES=$RULES
}
# write_job LINE...: ./job.sh, which also counts its runs.
write_job() { script job.sh '#!/bin/bash' 'echo >>runs' "$@"; }
# run_shell STATUS LINE: bash runs LINE, in which `fix` is `dlmend fix --yes --`.
run_shell() {
  VERDICTS=1
  capture mended bash -o pipefail -c 'fix() { "$DLMEND" fix --yes -- "$@"; }; '"$2"
  assert_status mended "$1"
}
# assert_counts RUNS RULES
assert_counts() {
  local counts
  counts="$(wc -l <runs) $(find /etc -path "$RULES/*.toml" | wc -l)"
  [ "$counts" = "$1 $2" ] || fail "expected $1 runs and $2 rules, not $counts: $(cat mended.err)"
}
reset_state() { rm -rf runs $RULES; }
assert_words() { [ "$(xargs <"$1")" = "$2" ] || fail "expected '$2' in $1, not '$(xargs <"$1")'"; }
wait_for_file() {
  for _ in $(seq 300); do [ ! -e "$1" ] || return 0; sleep .1; done
  fail "no $1 after 30 seconds"
}
AWAIT='await() { for _ in $(seq 300); do [ ! -e "$1" ] || return 0; sleep .1; done; exit 99; }'

# ---- Input ----

case_no_rerun_after_a_read_from_any_pipe() {
  build_broken_app
  write_job 'touch started' 'read -r row <"$1"' './app'
  local producer="$AWAIT"'; produce() { await started; echo 1; await finished; }; rm -f started finished;' line
  for line in 'produce | { fix ./job.sh /dev/stdin; s=$?; touch finished; exit $s; }' \
    'fix ./job.sh <(produce); s=$?; touch finished; exit $s' 'fix ./job.sh <(seq 2)' \
    'mkfifo fifo; seq 2 >fifo & fix ./job.sh fifo'; do
    reset_state
    run_shell 1 "$producer $line"
    assert_counts 1 0
    says 'used up its input'
  done
}

case_rerun_with_pipes_that_the_job_did_not_read() {
  build_broken_app
  write_job './app || exit 1' 'head -n 2 <&3'
  run_shell 0 'mkfifo idle; fix ./job.sh <>idle 3< <(seq 2; exec sleep 60 2>&-); s=$?; kill $!; exit $s'
  assert_words mended.out '7 1 2 exit 0'
  assert_counts 2 1
}

case_socket_input_is_rerun_only_while_idle() {
  build_broken_app
  write_job '[ "$1" = idle ] || { echo >&0; read -r row; }' './app'
  script host.py 'import socket, subprocess, sys' 'ours, theirs = socket.socketpair()' \
    'job = subprocess.Popen(sys.argv[1:], stdin=theirs)' 'if sys.argv[-1] == "read": ours.recv(1); ours.send(b"row\n")' \
    'sys.exit(job.wait())'
  run_shell 1 '/usr/bin/python3 host.py "$DLMEND" fix --yes -- ./job.sh read'
  assert_counts 1 0
  reset_state
  run_shell 0 '/usr/bin/python3 host.py "$DLMEND" fix --yes -- ./job.sh idle'
  assert_counts 2 1
}

case_files_are_rewound_only_for_a_rerun() {
  build_broken_app
  seq 3 >rows
  write_job 'read -r first; read -r second <&5' './app >/dev/null && echo $first $second'
  run_shell 0 '{ read -r _ <&5; fix ./job.sh; cat; } <rows 5<rows'
  assert_words mended.out '1 2 2 3 exit 0'
  reset_state
  write_job 'read -r row; echo 4 >>rows' './app'
  run_shell 1 'fix ./job.sh <rows'
  assert_counts 1 0
}

case_retry_follows_the_same_rules() {
  build_broken_app
  lib libbig.so '__thread char big[8192] __attribute__((tls_model("initial-exec"))); int get(void) { return ++big[1]; }'
  write_job 'read -r row <&3' "$LOAD open $T/libbig.so >/dev/null || \${1:-exit 1}"
  run_shell 0 'seq 2 >rows; "$DLMEND" run --retry -- ./job.sh 3<rows'
  assert_counts 2 0
  reset_state
  run_shell 1 '"$DLMEND" run --retry -- ./job.sh 3< <(seq 2)'
  assert_counts 1 0
  reset_state
  run_shell 143 '"$DLMEND" run --retry -- ./job.sh "exit 143" 3<rows'
  assert_counts 1 0
}

# ---- Output ----

case_repeated_output_is_relayed_once() {
  build_broken_app
  write_job 'seq 100000; echo extra >&3' './app || exit 1' 'echo last >&3'
  { seq 100000; echo 7; } >expected
  local line
  for line in 'fix ./job.sh >result 3>extra' 'fix ./job.sh 3>extra | cat >result' 'rm result; fix ./job.sh >>result 3>extra'; do
    reset_state
    run_shell 0 "$line"
    holds cmp expected result
    assert_words extra 'extra last'
  done
}

case_different_output_is_relayed_whole() {
  build_broken_app
  local line
  for line in 'seq 100000; wc -l <runs' '[ "$(wc -l <runs)" = 2 ] || seq 3' 'seq "$((5 - $(wc -l <runs)))"'; do
    reset_state
    write_job "{ $line; } | tee -a expected" './app >/dev/null'
    run_shell 0 'rm -f expected; fix ./job.sh | cat >result'
    holds cmp expected result
    says 'standard output has both runs'
  done
}

case_merged_streams_keep_their_order() {
  build_broken_app
  run_shell 0 'fix bash -c "for i in {1..200}; do echo \$((2 * i - 1)); echo \$((2 * i)) >&2; done" 2>&1 | grep -v ^dlmend >result'
  holds cmp result <(seq 400)
}

case_write_errors_fail_the_run() {
  build_broken_app
  mkdir small
  mount -t tmpfs -o size=64k none small
  run_shell 1 'fix seq 100000 >small/rows'
  says '^seq: write error: No space'
  run_shell 1 'fix echo row >/dev/full'
  says 'No space'
  write_job 'seq 3' './app >/dev/null || exit 1' 'seq 100000'
  run_shell 1 'fix ./job.sh >small/rows'
  says 'No space'
}

case_closed_reader_gives_sigpipe() {
  build_broken_app
  run_shell 1 'fix yes | head -n 1'
  assert_words mended.out 'y exit 1'
  run_shell 0 "$AWAIT"'; fix bash -c "$(declare -f await); echo 1; await closed" | { head -n 1; exec <&-; touch closed; }'
}

case_non_blocking_output_loses_nothing() {
  build_broken_app
  script host.py 'import os, subprocess, sys, time' 'reader, writer = os.pipe()' 'os.set_blocking(writer, False)' \
    'job = subprocess.Popen(sys.argv[1:], stdout=writer)' 'os.close(writer)' 'time.sleep(1)' \
    'print(len(open(reader, "rb").read()), job.wait())'
  run_shell 0 '/usr/bin/python3 host.py "$DLMEND" fix --yes -- head -c 1000000 /dev/zero'
  assert_words mended.out '1000000 0 exit 0'
}

case_background_process_keeps_its_output_and_holds_no_lock() {
  build_broken_app
  write_job "$AWAIT" './app || exit 1' '{ await finished; echo late; } &'
  run_shell 0 '{ fix ./job.sh && "$DLMEND" fix --undo; touch finished; } | cat'
  assert_words mended.out '7 late exit 0'
  assert_counts 2 0
}

# ---- Signals ----

case_stopped_job_has_not_passed_and_is_not_rerun() {
  build_broken_app
  local row
  for row in 'TERM trap "exit 0" TERM; kill $PPID; while sleep .1; do :; done' 'KILL kill -KILL $$' \
    'TERM sh -c "kill \$\$"; exit $?' 'USR1 kill -USR1 $$'; do
    reset_state
    write_job './app' "${row#* }"
    run_shell 1 'fix ./job.sh'
    assert_counts 1 0
    says "^dlmend.* SIG${row%% *}"
  done
}

case_step_is_rolled_back_if_the_rerun_is_stopped() {
  build_broken_app
  write_job '[ "$(wc -l <runs)" = 1 ] || { kill $PPID; exec sleep 30; }' './app'
  run_shell 1 'fix ./job.sh'
  assert_counts 2 0
}

case_hangup_under_nohup_is_no_request_to_stop() {
  build_broken_app
  write_job 'kill -HUP $PPID' './app'
  run_shell 0 'trap "" HUP; fix ./job.sh'
  assert_counts 2 1
}

case_stop_while_the_reader_is_stalled() {
  build_broken_app
  run_shell 0 "$AWAIT"'; { fix sh -c "head -c 100000 /dev/zero; kill \$PPID"; echo $? >status; } | { await status; wc -c; }'
  assert_words mended.out '100000 exit 0'
  assert_words status 1
}

# ---- Evidence ----

case_step_that_leads_to_a_crash_is_rolled_back() {
  build_broken_app '*(volatile int *)0'
  write_job './app; exit $?'
  run_shell 1 'fix ./job.sh'
  assert_counts 2 0
  says '^dlmend.*SIGSEGV'
}

case_step_whose_load_is_never_reached_is_rolled_back() {
  build_broken_app
  write_job '[ "$(wc -l <runs)" = 1 ] || exit $1' './app'
  run_shell 1 'fix ./job.sh 3'
  assert_counts 2 0
  reset_state
  run_shell 0 'fix ./job.sh 0'
  assert_counts 3 0
}

case_step_that_cured_its_load_stays_when_the_job_fails_later() {
  build_broken_app
  write_job './app || exit 1' 'echo no labels.csv; exit 1'
  run_shell 1 'fix ./job.sh'
  assert_counts 2 1
}

case_untraced_load_is_confirmed_by_a_run_without_the_step() {
  build_broken_app
  write_job 'env -u DLMEND_LOAD_TRACE ./app'
  run_shell 0 'fix ./job.sh'
  assert_counts 4 1
}

# write_python_job STREAM COUNT ENDING: it handles the failed load, prints COUNT lines to STREAM, and runs ENDING.
write_python_job() {
  script job.py 'import ctypes, sys, traceback' 'open("runs", "a").write("\n")' "try: ctypes.CDLL('$T/libplugin.so')" \
    'except OSError: traceback.print_exc()' "for i in range($2): print('epoch', i, file=sys.$1)" "$3"
}

case_handled_exception_is_not_the_cause() {
  build_broken_app
  need "$PYTHON"
  uses libplugin.so entry acme $ACME
  local stream
  log_json
  for stream in stdout stderr; do
    write_python_job $stream 5000 'sys.exit("no labels.csv")'
    cli 1 run -- "$PYTHON" job.py
    assert_log 'records and not any(r["certain"] for r in records)'
    cli 1 fix --dry-run --json -- "$PYTHON" job.py
    assert_json '[f["certain"] for f in j["failures"]] == [False]'
  done
  write_python_job stdout 5000 "ctypes.CDLL('$T/libplugin.so')"
  sed -i '/^try\|^except/d' job.py
  cli 1 run -- "$PYTHON" job.py
  assert_log 'records[-1]["certain"]'
}

case_step_for_a_handled_exception_is_rolled_back() {
  build_broken_app
  need "$PYTHON"
  uses libplugin.so entry acme $ACME
  write_python_job stdout 3 'sys.exit("no labels.csv")'
  run_shell 1 "fix $PYTHON job.py"
  assert_counts 2 0
}

# ---- Locks ----

case_pass_waits_for_another_fixs_uncommitted_step() {
  build_broken_app
  script first.sh '#!/bin/bash' "$AWAIT" './app || { echo no labels.csv >&2; exit 1; }' 'touch is_rerunning' \
    'await second_has_run' 'echo no labels.csv >&2; exit 1'
  capture first "$DLMEND" fix --yes -- sh -c './first.sh >/dev/null' &
  wait_for_file is_rerunning
  write_job './app || exit 1' 'touch second_has_run'
  run_shell 0 'fix ./job.sh'
  wait
  assert_status first 1
  assert_counts 3 1
}

case_nested_fix_takes_its_own_steps() {
  build_broken_app
  cp app second
  cp app third
  write_job './app || exit 1' '"$DLMEND" fix --yes ./second && env -u DLMEND_LOCK_HOLDERS "$DLMEND" fix --yes -- ./third'
  run_shell 0 'fix ./job.sh'
  assert_counts 2 3
  cli 0 fix --list --json
  assert_json '[s["id"] for s in j["steps"]] == [1, 2, 3]'
}

case_rollback_inside_the_job_causes_no_rerun() {
  build_broken_app
  write_job '"$DLMEND" fix --yes -- ./app && "$DLMEND" fix --undo'
  run_shell 0 'fix ./job.sh'
  assert_counts 1 0
}

case_two_fixes_in_one_pipeline_do_not_deadlock() {
  build_broken_app
  script reader.sh '#!/bin/sh' './app || exit 1' 'touch is_rerunning' 'cat'
  cp app second
  write_job "$AWAIT" 'await is_rerunning' '$1'
  local command
  for command in true ./second; do
    reset_state
    run_shell 1 "rm -f is_rerunning; fix ./job.sh $command | cat | fix ./reader.sh"
    says 'in this pipeline'
    assert_counts 1 1
  done
}

# ---- Credentials ----

case_arguments_reach_no_log_and_no_command_is_shortened() {
  build_broken_app
  in_venv "$T/env"
  echo 'import ctypes; ctypes.CDLL("libacme.so.3")' >job.py
  log_json
  with DLMEND_LOG="$T/text.log"
  cli 1 run -- python job.py --dry-run --token hf_Example
  assert_log '[r["cure"] for r in records] == [["dlmend fix libacme.so.3"]]'
  holds test -z "$(grep -rl hf_Example log.jsonl text.log .state tmp)"
  log_json
  cli 1 run -- python job.py
  assert_log '[r["cure"] for r in records] == [["dlmend fix -- python job.py"]]'
}

case_journal_is_removed_after_sigkill() {
  build_broken_app
  write_job './app --token hf_Example' 'ls tmp >listing' 'kill -KILL $PPID'
  run_shell 137 'fix ./job.sh'
  holds test -s listing
  for _ in $(seq 100); do [ -z "$(ls tmp)" ] || sleep .1; done
  holds test -z "$(ls tmp)"
}
