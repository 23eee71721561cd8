# shellcheck shell=bash disable=SC2016
# dlmend run --retry: for the failures that only a new start cures.
VIA='run --retry'

# Sets $EXT, which loads only if $GOMP was there from the start.
needs_static_tls() {
  native
  GOMP=$T/own/libgomp.so.1 EXT=$T/own/libext.so
  lib "$GOMP" '__thread char big[8192] __attribute__((tls_model("initial-exec"))); int gomp(void) { return ++big[1]; }'
  uses "$EXT" entry gomp "$GOMP" "$(runpath '$ORIGIN')"
  with L="$LOAD" EXT="$EXT"
}
tries() { [ "$(grep -cx try mended.out)" = "$1" ] || ! cat mended.out mended.err; }

case_cures_static_tls_in_a_child() {
  needs_static_tls
  retried LD_PRELOAD="$GOMP" sh -c '$L open $EXT call entry; exit $?'
  holds test "$(grep -c 'retry 1 ' mended.err)" = 1 -a -z "$(ls tmp)"
}

case_cures_a_command_that_aborts() {
  needs_static_tls
  program main '#include <stdlib.h>
    int main(int argc, char **argv) { if (!dlopen(argv[1], RTLD_NOW)) abort(); return 0; }'
  retried LD_PRELOAD="$GOMP" ./main "$EXT"
}

case_the_failure_of_another_process_is_not_retried() {
  needs_static_tls
  mended sh -c 'echo try; $L probe $EXT; exit 3'
  holds tries 1
  holds grep -qx 'exit 3' mended.out
}

case_stops_when_a_try_brings_no_new_cure() {
  needs_static_tls
  mended sh -c 'echo try; DLMEND_STARTS=off $L open $EXT; exit 3'
  holds tries 2
  holds grep -qx 'exit 3' mended.out
}

case_three_retries_at_most() {
  needs_static_tls
  mended sh -c 'echo try; cp $L ./load$$; ./load$$ open $EXT; exit 3'
  holds tries 4
}

case_report_mode_tries_once() {
  needs_static_tls
  with DLMEND_MODE=report
  refused sh -c 'echo try; $L open $EXT; exit $?'
}

case_other_failures_end_as_they_would() {
  untouched 42 sh -c 'echo once; exit 42'
  untouched 143 sh -c 'kill -TERM $$'
  untouched 0 sh -c 'grep "^Sig[BI]" /proc/self/status; ls /proc/self/fd'
  cli 127 run --retry -- no-such-command
  holds /usr/bin/python3 -c 'import subprocess, sys
assert subprocess.run([sys.argv[1], "run", "--retry", "--", "sh", "-c", "kill -SEGV $$"]).returncode == -11' "$DLMEND"
}

case_signals_are_passed_on_and_end_the_tries() {
  needs_static_tls
  mended sh -c 'trap "echo usr1; kill \$PPID" USR1; trap "echo term; exit 9" TERM
    echo try; $L open $EXT >/dev/null; kill -USR1 $PPID; while :; do sleep 0.05; done'
  holds test "$(xargs <mended.out)" = 'try usr1 term exit 9'
}

case_sigkill_takes_the_command_along() {
  native
  holds test "$(env -i "${SETTINGS[@]}" "$DLMEND" run --retry -- sh -c 'kill -KILL $PPID; sleep 2 >/dev/null; echo orphan')" = ''
}

case_input_is_rewound_or_there_is_no_retry() {
  needs_static_tls
  echo 'echo try; $L open $EXT' >job.sh
  VIA='' mended sh -c '"$0" run --retry -- sh <job.sh' "$DLMEND"
  holds tries 2
  holds succeeded mended
  VIA='' mended sh -c 'cat job.sh | "$0" run --retry -- sh' "$DLMEND"
  holds tries 1
  holds grep -qx 'exit 1' mended.out
  says 'used up its input'
}

case_refuses_to_be_one_rank_of_several() {
  local rank
  native
  for rank in OMPI_COMM_WORLD_SIZE=2 PMI_SIZE=2 'RANK=0 WORLD_SIZE=8' 'SLURM_STEP_ID=0 SLURM_NTASKS=2' PMIX_RANK=1 PALS_RANKID=0; do
    # shellcheck disable=SC2086
    capture mended $rank "$DLMEND" run --retry -- echo ran
    holds test "$(cat mended.out)" = 'exit 2'
    says 'outside the launcher'
  done
  with SLURM_JOB_ID=1 SLURM_PROCID=0 SLURM_NTASKS=8 WORLD_SIZE=8 # an sbatch script
  untouched 0 echo ran
}
