# shellcheck shell=bash disable=SC2016
# Where the logs go, and whose they say they are.

# field NAME FILE
field() { /usr/bin/python3 -c 'import json, sys; print(json.load(open(sys.argv[2]))[sys.argv[1]])' "$@"; }

case_user_and_job_in_names_and_records() {
  local job
  broken_torch_npu
  with DLMEND_JSON="$T/logs/%u/%j/100%%.jsonl" USER=someone-else
  repaired $DRIVER "$LOAD" open "$EXT"
  holds test "$(field user logs/root/none/100%.jsonl)" = root
  with KUBERNETES_SERVICE_HOST=set
  for job in HOSTNAME=train-worker-0 LSB_JOBID=12 'PBS_JOBID=13[1].server' SLURM_JOB_ID=14; do
    with "$job"
    repaired $DRIVER "$LOAD" open "$EXT"
    holds test "$(field job "logs/root/${job#*=}/100%.jsonl")" = "${job#*=}"
  done
}

case_a_user_whom_only_the_network_knows() {
  broken_torch_npu
  : >/etc/passwd
  with DLMEND_LOG="$T/%u.log"
  repaired $DRIVER "$LOAD" open "$EXT"
  with USER=ldap-user
  repaired $DRIVER "$LOAD" open "$EXT"
  holds test -s 0.log -a -s ldap-user.log
}

case_a_jobs_name_cannot_leave_the_directory() {
  broken_torch_npu
  with DLMEND_JSON="$T/logs/%j/a.jsonl" SLURM_JOB_ID='../up and/out'
  repaired $DRIVER "$LOAD" open "$EXT"
  holds test -s logs/_._up_and_out/a.jsonl
}

case_a_record_that_cannot_be_written_is_reported_once() {
  broken_torch_npu
  gives /usr/local/cuda/lib64/libcudart.so.12 cudart 12
  with DLMEND_JSON=/dev/full
  repaired $DRIVER:/usr/local/cuda/lib64 "$LOAD" open "$EXT" open libcudart.so.12
  holds test "$(grep -c 'DLMEND_JSON.*/dev/full: No space left on device' mended.err)" = 1
}

case_variables_override_the_sites_logs() {
  broken_torch_npu
  printf '[settings]\nlog = "%s/site/%%u.log"\njson = "%s/site/%%u.jsonl"\n' "$T" "$T" >site.toml
  with DLMEND_CONFIG="$T/site.toml"
  mended "$LOAD" open "$EXT"
  holds test -s site/root.log -a -s site/root.jsonl -a ! -s mended.err
  rm -r site
  with DLMEND_LOG=stderr DLMEND_JSON=off
  mended "$LOAD" open "$EXT"
  holds test ! -e site -a -s mended.err
}

case_a_pilot_whose_log_cannot_be_written_stays_silent() {
broken_torch_npu
  touch not-a-directory
  printf '[settings]\nlog = "off"\njson = "%s/not-a-directory/log.jsonl"\n' "$T" >site.toml
  with DLMEND_CONFIG="$T/site.toml"
  mended "$LOAD" open "$EXT"
  holds test ! -s mended.err
  cli 1 doctor
  says log-directory
}

# ---- Who can read them ----

modes() { stat -c %a "$@" | xargs; }

case_logs_in_a_shared_directory_are_private() {
  broken_torch_npu
  install -d -m 1777 logs
  install -d -m 2775 project
  with DLMEND_JSON="$T/logs/%u/%j/a.jsonl" DLMEND_LOG="$T/project/%u.log"
  repaired $DRIVER "$LOAD" open "$EXT"
  holds test "$(modes logs/root logs/root/none logs/root/none/a.jsonl project/root.log)" = '700 700 600 600'
}

case_set_gid_directory_lets_its_group_read() {
  broken_torch_npu
  install -d -m 3777 -g 4 logs 2>/dev/null || skip "needs a second group"
  with DLMEND_JSON="$T/logs/%u/%j/a.jsonl"
  repaired $DRIVER "$LOAD" open "$EXT"
  holds test "$(modes logs/root logs/root/none logs/root/none/a.jsonl)" = '2750 2750 640'
  holds test "$(stat -c %g logs/root/none/a.jsonl)" = 4
}

case_file_that_another_user_left_under_my_name() {
  broken_torch_npu
  install -m 666 -o 12345 /dev/null root.jsonl 2>/dev/null || skip "needs a second user"
  with DLMEND_JSON="$T/%u.jsonl"
  repaired $DRIVER "$LOAD" open "$EXT"
  holds test ! -s root.jsonl
  says 'cannot write to'
}

# ---- Descriptor 2 ----

# writes_around_a_repair C-TEXT: that makes the file `out` descriptor 2.
writes_around_a_repair() {
  broken_torch_npu
  program main "#include <fcntl.h>
    #include <unistd.h>
    int main(int argc, char **argv) { $1; return !dlopen(argv[1], RTLD_NOW); }"
  mended ./main "$EXT"
  holds succeeded mended
}

case_file_that_took_the_number_gets_nothing() {
  writes_around_a_repair 'close(2); open("out", O_WRONLY | O_CREAT, 0644)'
  holds test ! -s out
  with DLMEND_LOG=/dev/full
  mended ./main "$EXT"
  holds test ! -s out
}

case_nor_where_the_job_started_without() {
  native
  writes_around_a_repair 'open("out", O_WRONLY | O_CREAT, 0644)'
  mended sh -c './main "$0" 2>&-' "$EXT"
  holds test ! -s out
}

case_redirection_is_followed() {
  writes_around_a_repair 'dup2(open("out", O_WRONLY | O_CREAT, 0644), 2);
    for (int i = 0; i < 3; i++) if (!vfork()) dup2(1, 2), _exit(0)'
  holds grep -q repairing out
  writes_around_a_repair 'freopen("reopened", "w", stderr)'
  holds grep -q repairing reopened
}
