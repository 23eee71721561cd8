# shellcheck shell=bash disable=SC2016
# The markers that processes leave for each other. They save work, and nothing depends on them.

# Counts the plans of ./tool in ./runs.
counted_tool() {
  native
  program tool 'int main(void) { return 0; }'
  : >runs
  resolver_is "echo run >>$T/runs; exec $DLMEND \"\$@\""
}
# plans COUNT COMMAND: bash runs it as it would alone, with so many runs of the resolver.
plans() {
  : >runs
  untouched 0 bash -c "$2; exit"
  holds test "$(wc -l <runs)" = "$1"
}

case_a_healthy_start_is_planned_once() {
  counted_tool
  plans 1 'for i in {1..20}; do UNRELATED=$i ./tool; done'
  plans 0 ./tool
  holds test "$(stat -c %a .state)" = 700 -a -z "$(find .state -type f ! -empty)"
}

case_what_makes_a_verdict_stale() {
  local change
  counted_tool
  plans 1 ./tool
  for change in LD_LIBRARY_PATH=/a LD_BIND_NOW=1 GLIBC_TUNABLES=a=1 DLMEND_VERBOSE=0 DLMEND_RUN=1; do
    plans 1 "$change ./tool; $change ./tool"
  done
  plans 0 'DLMEND_RUN=2 ./tool'
  plans 1 "export LD_LIBRARY_PATH=/a:; $T/tool; cd home; $T/tool"
  gives libhere.so here 1
  cp libhere.so home/
  program needy 'int here(void); int main(void) { return !here(); }' libhere.so
  plans 2 "export LD_LIBRARY_PATH=/a:; $T/needy; $T/needy; cd home; $T/needy"
  program needy 'int here(void); int main(void) { return !here(); }' libhere.so "$(runpath .)"
  plans 2 "$T/needy; $T/needy; cd home; $T/needy"
  touch -d '2 minutes ago' .state/*
  plans 1 './tool; ./tool'
  cp tool new && mv new tool
  plans 1 ./tool
}

case_a_kept_verdict_costs_few_system_calls() {
  native
  need strace
  lib empty.so ''
  local count=() preload
  for preload in "$SHIM" "$SHIM" "$T/empty.so"; do
    capture traced strace -f -o trace -E LD_PRELOAD="$preload" /usr/bin/env /bin/true
    count+=("$(sed -n '1,/execve("\/bin\/true/p' trace | wc -l)")
  done
  holds test $((count[1] - count[2])) -le 4
}

case_directories_that_cannot_be_used() {
  local state
  counted_tool
  mkdir read-only full open
  mount -t tmpfs -o ro,mode=700 none read-only
  mount -t tmpfs -o nr_inodes=1,mode=700 none full
  chmod 777 open
  for state in off /proc/nowhere relative "$T"/{read-only,full,open,tool}; do
    with DLMEND_STATE="$state"
    plans 2 './tool; ./tool'
  done
  holds test -z "$(ls open)" -a ! -e relative
}

case_another_users_markers_are_not_believed() {
  [ "$UNSHARE_FLAGS" = -m ] || skip "needs root, to give files away"
  counted_tool
  plans 1 ./tool
  chown -R nobody .state
  plans 2 './tool; ./tool'
}

case_default_directory() {
  counted_tool
  mount -t tmpfs none /dev/shm
  with DLMEND_STATE=
  plans 1 './tool; ./tool'
  holds test -n "$(ls /dev/shm/dlmend-0)" -a -z "$(ls -A tmp)"
}

case_the_directory_is_bounded_and_other_files_stay() {
  native
  program tool 'int main(void) { return 0; }'
  mkdir -m 700 .state
  (cd .state && printf 'healthy-%016x\n' $(seq 3000) | xargs touch && touch -d '1 year ago' notes healthy-notes)
  # One new marker in 32 sweeps.
  mended bash -c 'for i in {1..1000}; do LD_A=$i ./tool; set -- .state/*; [ $# -gt 1500 ] || break; done'
  holds test "$(find .state -type f | wc -l)" -le 1100 -a -e .state/notes -a -e .state/healthy-notes
}

# said COUNT COMMAND: sh runs it with $L for a load that is repaired, and the text log has so many.
said() {
  mended sh -c "L='$LOAD open $EXT'; $2"
  holds test "$(grep -c ': repairing' mended.err)" = "$1"
}

case_a_node_says_each_repair_once_for_a_run() {
  native
  broken_torch_npu
  with DLMEND_JSON="$T/all.jsonl"
  said 2 '$L; $L'
  rm all.jsonl
  rm -r /usr/local/Ascend
  gives "$SITE/nvidia/cublas/lib/libcublas.so.12" blas 12
  uses "$EXT" entry blas "$SITE/nvidia/cublas/lib/libcublas.so.12"
  VIA=run
  said 1 'seq 8 | xargs -P 8 -I{} env RANK={} $L'
  holds test "$(wc -l <all.jsonl)" = 8
  said 1 '$L 2>/dev/null; $L; $L'
  with DLMEND_STATE=off
  said 2 '$L; $L'
}

case_and_once_for_a_step() {
  native
  broken_torch_npu
  with SLURM_JOB_ID=4711
  said 2 'for step in 0 0 1 1; do SLURM_STEP_ID=$step $L; done'
  said 1 'for run in a b; do SLURM_STEP_ID=2 DLMEND_RUN=$run $L; done'
  said 2 'for run in a b; do DLMEND_RUN=$run $L; done'
}
