! The cost of calls from Fortran. It does not use the papi module, so that it builds against the real PAPI too.
program fortran
  use, intrinsic :: iso_c_binding
  implicit none
  include 'f90papi.h'
  integer, parameter :: batch_count = 15
  enum, bind(C)
    enumerator :: read_clock, accum_clock, start_and_stop, read_faults, read_fd, name_to_code, begin_and_end
  end enum
  character, parameter :: tab = achar(9)
  character(len=*), parameter :: row = '("ns' // tab // '", a, *(a, f0.1))'
  interface
    integer(c_long) function syscall(number, attr, pid, cpu, leader, flags) bind(C)
      import
      integer(c_long), value :: number, pid, cpu, leader, flags
      integer(c_long), intent(in) :: attr(*)
    end function
    integer(c_long) function read_bytes(fd, buffer, length) bind(C, name='read')
      import
      integer(c_long), value :: fd, length
      integer(c_long), intent(out) :: buffer(*)
    end function
    integer(c_int) function setenv(name, text, replace) bind(C)
      import
      character(kind=c_char), intent(in) :: name(*), text(*)
      integer(c_int), value :: replace
    end function
  end interface
  integer :: status, clock, faults, code
  integer(8) :: values(1), faults_fd

  status = PAPI_VER_CURRENT
  call PAPIF_library_init(status)
  if (status /= PAPI_VER_CURRENT) error stop 'PAPIF_library_init failed'
  clock = create_set('perf::TASK-CLOCK')
  faults = create_set('perf::PAGE-FAULTS')

  call PAPIF_start(clock, status)
  print row, 'Fortran read, task clock', tab, time_calls(5000, read_clock)
  print row, 'Fortran accum, task clock', tab, time_calls(5000, accum_clock)
  call PAPIF_stop(clock, values, status)
  print row, 'Fortran start and stop, task clock', tab, time_calls(1000, start_and_stop)
  call PAPIF_start(faults, status)
  faults_fd = open_page_fault_event()
  print row, 'Fortran read, page faults', tab, time_calls(5000, read_faults), tab, time_calls(5000, read_fd)
  call PAPIF_stop(faults, values, status)
  print row, 'Fortran name to code', tab, time_calls(1000, name_to_code)
  if (setenv('PAPI_EVENTS' // c_null_char, 'perf::TASK-CLOCK,perf::PAGE-FAULTS' // c_null_char, 1) /= 0) error stop
  print row, 'Fortran region begin and end', tab, time_calls(1000, begin_and_end), &
    tab, 2 * time_calls(5000, read_fd)

contains

  integer function create_set(name) result(event_set)
    character(len=*), intent(in) :: name
    event_set = PAPI_NULL
    call PAPIF_create_eventset(event_set, status)
    call PAPIF_add_named_event(event_set, name, status)
    if (status /= PAPI_OK) error stop 'cannot add ' // name
  end function

  ! Opens a user-mode page fault counter without PAPI, for the floor.
  integer(8) function open_page_fault_event()
    ! Only x86-64 has an 80-bit long double.
    integer(8), parameter :: perf_event_open = merge(298, 241, c_long_double == 10)
    integer(8), parameter :: software = 1, page_faults = 2, exclude_kernel = 32
    open_page_fault_event = syscall(perf_event_open, [software, page_faults, 0_8, 0_8, 0_8, exclude_kernel, 0_8, 0_8], &
                          0_8, -1_8, -1_8, 0_8)
  end function

  ! The nanoseconds for one call, in the fastest batch.
  real(8) function time_calls(call_count, operation)
    integer, intent(in) :: call_count, operation
    integer(8) :: start_ticks, end_ticks, ticks_per_second, minimum
    integer :: batch, iteration
    minimum = huge(minimum)
    do batch = 1, batch_count
      call system_clock(start_ticks, ticks_per_second)
      do iteration = 1, call_count
        select case (operation)
        case (read_clock); call PAPIF_read(clock, values, status)
        case (accum_clock); call PAPIF_accum(clock, values, status)
        case (read_faults); call PAPIF_read(faults, values, status)
        case (read_fd); if (read_bytes(faults_fd, values, 8_8) /= 8) status = PAPI_ESYS
        case (name_to_code); call PAPIF_event_name_to_code('perf::PAGE-FAULTS', code, status)
        case (begin_and_end)
          call PAPIF_hl_region_begin('solve', status)
          call PAPIF_hl_region_end('solve', status)
        case (start_and_stop)
          call PAPIF_start(clock, status)
          call PAPIF_stop(clock, values, status)
        end select
      end do
      call system_clock(end_ticks)
      if (status /= PAPI_OK) error stop 'a timed call returned a status other than PAPI_OK'
      minimum = min(minimum, end_ticks - start_ticks)
    end do
    time_calls = 1d9 * real(minimum, 8) / real(ticks_per_second, 8) / call_count
  end function
end program
