# shellcheck shell=bash
# MPI jobs.

check_mpi_initialised_twice() {
  conda_env openmpi-4.1 openmpi=4.1.6
  local mpi=$CACHE/openmpi-4.1
  cc -o job "$HERE/mpi_job.c" -I"$mpi/include" -L"$mpi/lib" -lmpi -Wl,-rpath,"$mpi/lib"
  # This Open MPI loses about half of the help messages that a rank forwards ("Data unpack would read past end").
  for _ in {1..15}; do
    capture bare timeout -k 2 20 "$mpi/bin/mpirun" --allow-run-as-root --mca plm_rsh_agent false -n 1 sh -c './job; ./job' || true
    ! grep -q 'getting local rank failed' bare.err || break
  done
  has 'getting local rank failed' bare.err
  ! capture explained "$DLMEND" explain bare.err || fail "explain found nothing"
  has __main__ explained.out
  cat explained.out
}

# Debian's launcher, for two ranks.
MPIRUN=(timeout -k 2 120 /usr/bin/mpirun.openmpi --allow-run-as-root --oversubscribe -n 2)

# A rank that runs alone sums to 1, and exits 0 all the same.
ran_together() {
  has 'rank 0: sum 3$' "$1"
  has 'rank 1: sum 3$' "$1"
}
no_rank_ran_alone() { lacks 'sum 1$' "$1"; }

# advice_makes_no_rank_run_alone JSON-LOG [VARIABLE=VALUE...] COMMAND...: there may be no advice.
advice_makes_no_rank_run_alone() {
  advises_a_variable "$1" || return 0
  (advised "$@") >/dev/null 2>&1 || true
  no_rank_ran_alone advised.out
}

# A later MPICH aborts under another's launcher, where this one runs each rank alone.
fetch_mpich() { conda_env mpich 'mpich=4.1.*=h*'; }

# site_map PREFIX...: writes site.toml.
site_map() { printf '[family.site]\ndirs = ["lib"]\nroots = [%s]\n' "$(printf '"%s", ' "$@")" >site.toml; }

# Only the compiler module's libstdc++ is at fault. The system has a newer one, and beside it another
# Open MPI, whose ranks would not find each other under this mpirun.
check_mpi_module_behind_an_old_libstdcxx() {
  need mpirun.openmpi
  conda_env openmpi-5 openmpi=5
  fetch_old_libstdcxx
  hide_vendors
  local mpi=$CACHE/openmpi-5 path=LD_LIBRARY_PATH=$PWD/module/lib:$OLD_LIBSTDCXX
  local mpirun=(timeout -k 2 120 "$mpi/bin/mpirun" --allow-run-as-root --oversubscribe -n 2)
  mkdir -p module/lib # as a site builds it: with no C++ runtime of its own
  ln -s "$mpi"/lib/*.so* module/lib/
  rm module/lib/libstdc++.so*
  echo '#include <condition_variable>
    void wait(std::condition_variable& on, std::unique_lock<std::mutex>& lock) { on.wait(lock); }' >wait.cc
  cc -o job "$HERE/mpi_job.c" wait.cc -I"$mpi/include" "$mpi/lib/libmpi.so" -lstdc++ -Wl,--allow-shlib-undefined

  ! capture bare "$path" "${mpirun[@]}" ./job || fail "it works without a fix"
  has 'GLIBCXX_3.4.30. not found' bare.err
  capture fixed "$path" LD_PRELOAD="$(get_system_libstdcxx)" "${mpirun[@]}" ./job || fail "the hand fix fails: $(cat fixed.err)"
  capture run "$path" DLMEND_JSON=log "${mpirun[@]}" "$DLMEND" run -- ./job || fail "$(cat run.err)"
  ran_together run.out
  diff <(sort fixed.out) <(sort run.out)
  capture mended "$path" LD_PRELOAD="$SHIM" "${mpirun[@]}" ./job || fail "$(cat mended.err)"
  ran_together mended.out
  advised log "$path" "${mpirun[@]}" ./job
  ran_together advised.out
}

# Open MPI 5 has dropped the C++ bindings. Debian's 4.1 has them, but its ranks would each run alone.
check_open_mpi_4_under_the_launcher_of_5() {
  need mpicxx.openmpi
  conda_env openmpi-5 openmpi=5
  hide_vendors
  local mpi=$CACHE/openmpi-5
  local mpirun=(timeout -k 2 120 "$mpi/bin/mpirun" --allow-run-as-root --oversubscribe -n 2)
  mpicc.openmpi -o job "$HERE/mpi_job.c" -Wl,--no-as-needed,--disable-new-dtags,-rpath,"$mpi/lib" -lmpi_cxx ||
    skip "this system's Open MPI has no C++ bindings"
  ! capture bare "${mpirun[@]}" ./job || fail "it works without a fix"
  ! capture run "$DLMEND" run -- "${mpirun[@]}" ./job || fail "exit 0: $(grep sum run.out)"
  no_rank_ran_alone run.out
  has '^dlmend.*cannot repair' run.err
  capture own "$DLMEND" run -- "${MPIRUN[@]}" ./job || fail "$(cat own.err)"
  ran_together own.out
}

check_mpich_program_under_open_mpis_launcher() {
  need mpirun.openmpi
  fetch_mpich
  hide_vendors
  local mpi=$CACHE/mpich map=DLMEND_CONFIG=$PWD/site.toml
  site_map "$mpi"
  cc -o job "$HERE/mpi_job.c" -I"$mpi/include" "$mpi/lib/libmpi.so" -Wl,--allow-shlib-undefined

  ! capture bare "${MPIRUN[@]}" ./job || fail "it works without a fix"
  has 'libmpi.so.12: cannot open' bare.err
  ! capture run "$map" DLMEND_JSON=log "${MPIRUN[@]}" "$DLMEND" run -- ./job || fail "exit 0: $(grep sum run.out)"
  no_rank_ran_alone run.out
  has '^dlmend.*(Open MPI|mpirun|launcher)' run.err
  ! capture mended "$map" LD_PRELOAD="$SHIM" "${MPIRUN[@]}" ./job || fail "exit 0: $(grep sum mended.out)"
  no_rank_ran_alone mended.out
  advice_makes_no_rank_run_alone log "${MPIRUN[@]}" ./job
  grep -m 3 '^dlmend' run.err

  # Under its own launcher it is repaired.
  local mpiexec=(timeout -k 2 120 "$mpi/bin/mpiexec" -launcher fork -n 2)
  capture own "$map" DLMEND_JSON=own.log "${mpiexec[@]}" "$DLMEND" run -- ./job || fail "$(cat own.err)"
  ran_together own.out
  advised own.log "${mpiexec[@]}" ./job
  ran_together advised.out
}

# The wheel tries the name of each MPI in turn, and the site has Open MPI too.
check_mpi4py_under_mpichs_launcher() {
  fetch_mpich
  conda_env openmpi-5 openmpi=5
  pip_env mpi4py mpi4py==4.1.0
  uninstall libmpi libopen-
  hide_vendors
  site_map "$CACHE/openmpi-5" "$CACHE/mpich"
  local job=(timeout -k 2 120 "$CACHE/mpich/bin/mpiexec" -launcher fork -n 2 "$CACHE/mpi4py/bin/python" -c '
from mpi4py.MPI import COMM_WORLD as world
print(f"rank {world.rank}: sum {world.allreduce(world.rank + 1)}\n", end="")')

  ! capture bare "${job[@]}" || fail "it works without a fix"
  has 'cannot load MPI library' bare.err
  if capture mended DLMEND_CONFIG="$PWD/site.toml" DLMEND_JSON=log LD_PRELOAD="$SHIM" "${job[@]}"; then
    ran_together mended.out
    echo "repaired"
  else
    has 'cannot load MPI library' mended.err
    echo "fails as it does alone"
  fi
  advice_makes_no_rank_run_alone log "${job[@]}"
}

# ./job needs NVIDIA's nvJitLink, from a toolkit that is not on the path.
mpi_job_that_lacks_a_library() {
  need mpicc.openmpi
  fetch_old_nvjitlink
  hide_vendors
  mkdir -p /usr/local/cuda/lib64
  ln -s "$OLD_NVJITLINK/libnvJitLink.so.12" /usr/local/cuda/lib64/
  mpicc.openmpi -o job "$HERE/mpi_job.c" -Wl,--no-as-needed "$OLD_NVJITLINK/libnvJitLink.so.12"
  ! capture bare "${MPIRUN[@]}" ./job || fail "it works without a fix"
  has 'libnvJitLink.so.12: cannot open' bare.err
}

check_ranks_of_mpirun_are_repaired() {
  mpi_job_that_lacks_a_library
  capture fixed LD_LIBRARY_PATH=/usr/local/cuda/lib64 "${MPIRUN[@]}" ./job
  capture mended LD_PRELOAD="$SHIM" DLMEND_JSON=log "${MPIRUN[@]}" ./job || fail "$(cat mended.err)"
  ran_together mended.out
  diff <(sort fixed.out) <(sort mended.out)
  [ "$(grep -c '"event":"repaired"' log)" = 2 ] || fail "not one record for each rank: $(cat log)"
  capture run "$DLMEND" run -- "${MPIRUN[@]}" ./job || fail "$(cat run.err)"
  ran_together run.out
  grep '^dlmend' run.err
  advised log "${MPIRUN[@]}" ./job
  ran_together advised.out
}

check_ranks_of_an_sbatch_script_are_repaired() {
  need slurmctld
  need_root "start Slurm"
  mpi_job_that_lacks_a_library
  printf '%s\n' '#!/bin/bash' '#SBATCH --ntasks=2' '"$@" /usr/bin/mpirun.openmpi --allow-run-as-root ./job' >job.sbatch
  # slurmstepd starts a task without the shim's exec, so there the task itself is "dlmend run".
  printf '%s\n' '#!/bin/bash' '#SBATCH --ntasks=2' 'srun --mpi=pmix "$@" ./job' >srun.sbatch
  export OMPI_MCA_oob_tcp_if_include=lo OMPI_MCA_btl=self,vader # there is no other interface
  printf '#!/bin/sh\n' >prolog
  chmod +x prolog
  timeout 240 unshare --net --uts --mount --pid --fork --kill-child --mount-proc "$HERE/../deploy/with-slurm" "$PWD/prolog" bash -c "
    sbatch --quiet --wait -o alone.out job.sbatch
    sbatch --quiet --wait -o preload.out --export=ALL,LD_PRELOAD='$SHIM' job.sbatch
    sbatch --quiet --wait -o run.out job.sbatch '$DLMEND' run --
    if srun --mpi=list 2>&1 | grep -q pmix; then sbatch --quiet --wait -o srun.out srun.sbatch '$DLMEND' run --; fi
    true" >slurm.out 2>&1 || fail "$(tail slurm.out ./*.log)"
  has 'libnvJitLink.so.12: cannot open' alone.out
  ran_together preload.out
  ran_together run.out
  if [ -e srun.out ]; then ran_together srun.out; else echo "srun was not tried: this Slurm has no PMIx"; fi
  grep '^dlmend' run.out
}
