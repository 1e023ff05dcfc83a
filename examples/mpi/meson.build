mpi_dep = dependency('mpi', language: 'c', required: false, include_type: 'system')
if not mpi_dep.found()
  mpi_dep = dependency('mpich', required: false, include_type: 'system')
endif
mpirun = find_program('mpirun', required: false)

if mpi_dep.found() and mpirun.found()
  mpi_command = [files('check_mpi.sh'), mpirun.full_path(),
                 executable('mpi', '../mpi.c', cu.process('kernel.cu'),
                            dependencies: [redundancy_dep, cu_dep, mpi_dep], link_language: 'c')]
else
  mpi_command = ['sh', '-c', 'echo "MPI was not found"; exit 77']
endif
program_tests += {'mpi': {'command': mpi_command, 'on': 'device'}}
