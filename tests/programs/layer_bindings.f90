! Each of Fortran's three bindings shifts a number round the ranks. The one that the argument names receives it as
! a real, so that a binding whose calls were not recorded would pass.
subroutine with_header(rank, ranks, is_wrong)
  implicit none
  include 'mpif.h'
  integer :: rank, ranks, got, error
  logical :: is_wrong
  call MPI_Sendrecv(rank, 1, MPI_INTEGER, mod(rank + 1, ranks), 0, got, 1, merge(MPI_REAL, MPI_INTEGER, is_wrong), &
                    mod(rank + ranks - 1, ranks), 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE, error)
  if (got /= mod(rank + ranks - 1, ranks)) stop 7
end subroutine

subroutine with_module(rank, ranks, is_wrong)
  use mpi
  implicit none
  integer :: rank, ranks, error, requests(2)
  integer, volatile :: got
  logical :: is_wrong
  call MPI_Irecv(got, 1, merge(MPI_REAL, MPI_INTEGER, is_wrong), mod(rank + ranks - 1, ranks), 1, MPI_COMM_WORLD, &
                 requests(1), error)
  call MPI_Isend(rank, 1, MPI_INTEGER, mod(rank + 1, ranks), 1, MPI_COMM_WORLD, requests(2), error)
  call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE, error)
  call MPI_Allreduce(MPI_IN_PLACE, got, 1, MPI_INTEGER, MPI_MAX, MPI_COMM_WORLD, error)
  if (got /= ranks - 1 .or. any(requests /= MPI_REQUEST_NULL)) stop 7
end subroutine

program bindings
  use mpi_f08
  implicit none
  integer :: rank, ranks
  integer, volatile :: got
  logical :: is_complete = .false.
  character(16) :: wrong
  type(MPI_Request) :: request
  type(MPI_Status) :: status
  call get_command_argument(1, wrong)
  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks)
  call with_header(rank, ranks, wrong == 'header')
  call with_module(rank, ranks, wrong == 'module')
  call MPI_Irecv(got, 1, merge(MPI_REAL, MPI_INTEGER, wrong == 'f08'), mod(rank + ranks - 1, ranks), 2, &
                 MPI_COMM_WORLD, request)
  call MPI_Send(rank, 1, MPI_INTEGER4, mod(rank + 1, ranks), 2, MPI_COMM_WORLD)
  do while (.not. is_complete)
    call MPI_Test(request, is_complete, status)
  end do
  if (got /= status%MPI_SOURCE) stop 7
  call MPI_Finalize()
end program
