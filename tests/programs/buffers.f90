! Prints beside a pending receive, and calls a nested function, for which GCC puts code on the stack. With an
! argument it also reads the buffer.
program buffers
  use mpi
  implicit none
  integer :: error

  call MPI_Init(error)
  call exchange(command_argument_count() > 0)
  call MPI_Finalize(error)
end program

recursive subroutine exchange(is_faulty)
  use mpi
  implicit none
  logical, intent(in) :: is_faulty
  integer, asynchronous :: line(4)
  integer :: request, error, total

  line = [0, 2, 3, 4]
  total = 0
  call MPI_Irecv(line(1), 1, MPI_INTEGER, 0, 0, MPI_COMM_SELF, request, error)
  write (0, *) 'inner cells', line(2:4)
  call twice(add_inner)
  if (is_faulty) total = total + line(1)  ! early:
  call MPI_Send(line(4), 1, MPI_INTEGER, 0, 0, MPI_COMM_SELF, error)
  call MPI_Wait(request, MPI_STATUS_IGNORE, error)
  if (total /= 18 .or. line(1) /= 4) stop 7
contains
  subroutine add_inner()
    total = total + sum(line(2:4))
  end subroutine
end subroutine

subroutine twice(step)
  external :: step
  call step()
  call step()
end subroutine
