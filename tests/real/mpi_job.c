// Adds up over all ranks, and lists the libraries that each has mapped, dlmend's own aside.
#include <mpi.h>
#include <stdio.h>
#include <string.h>

int main(int argc, char** argv) {
  int rank = 0;
  int sum = 0;
  setvbuf(stdout, NULL, _IOLBF, 0);
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  const int share = rank + 1;
  MPI_Allreduce(&share, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  printf("rank %d: sum %d\n", rank, sum);

  // One rank only, since mpirun may splice the long outputs of two.
  char line[8192];
  FILE* maps = fopen("/proc/self/maps", "r");
  MPI_Barrier(MPI_COMM_WORLD);
  while (rank == 0 && fgets(line, sizeof line, maps)) {
    if (strstr(line, " r-xp ") && strstr(line, ".so") && !strstr(line, "/libdlmend.so")) {
      printf("mapped %s", strchr(line, '/'));
    }
  }
  return MPI_Finalize();
}
