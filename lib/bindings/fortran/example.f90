! Heat spreads along a rod. Each time step is an operation, and OpenMP's threads share its first phase.
program heat
    use dfprof
    implicit none
    integer, parameter :: cells = 200000, steps = 20
    double precision, allocatable :: now(:), next(:)
    integer(df_scope) :: step, phase
    integer :: number

    allocate (now(cells), next(cells), source=1d0)
    call df_start(artifact="heat.dfprofile")
    do number = 1, steps
        step = df_operation_begin("step")
        call df_scope_tag(step, "number", number)

        phase = df_phase_begin("diffuse")
        !$omp parallel
        call df_scope_enter(phase)
        call diffuse()
        call df_scope_leave(phase)
        !$omp end parallel
        call df_scope_add(phase, "cells", cells)
        call df_phase_end(phase)

        phase = df_phase_begin("check")
        call df_scope_result(step, merge("settled ", "changing", maxval(abs(next - now)) < 1d-9))
        now = next
        call df_phase_end(phase)
        call df_operation_end(step)
    end do
    call df_stop()

contains

    subroutine diffuse()
        integer :: i

        !$omp do
        do i = 2, cells - 1
            next(i) = (now(i - 1) + now(i + 1)) / 2 + exp(-now(i)) * sin(dble(i))**2
        end do
        !$omp end do
    end subroutine
end program
