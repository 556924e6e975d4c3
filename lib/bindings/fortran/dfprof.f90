! dfprof for Fortran 2008: exact times for operations and phases, with sampled native stacks under each.
! Compile this file with your program, and link libdfprof. See man 7 dfprof-fortran.
!
! The procedures are recursive so that their buffers are on the stack, which makes them safe in any thread.
module dfprof
    use, intrinsic :: iso_c_binding
    use, intrinsic :: iso_fortran_env, only: error_unit, int32, int64
    implicit none
    private

    public :: df_start, df_stop, df_profile_begin, df_profile_end
    public :: df_operation_begin, df_operation_end, df_phase_begin, df_phase_end
    public :: df_scope_begin, df_scope_end, df_scope_current, df_scope_enter, df_scope_leave
    public :: df_scope_tag, df_scope_add, df_scope_result
    public :: df_heap_alloc, df_heap_free

    ! The kind of a scope's handle. 0 means none, and every procedure accepts it.
    integer, parameter, public :: df_scope = c_int64_t

    ! Each is longer than the library's limit, so that it is the library which cuts a long text and counts it.
    integer, parameter :: name_bytes = 1024 + 8, value_bytes = 8192 + 8, path_bytes = 4096 + 8

    integer(c_int), parameter :: markers_only_flag = 1, waits_flag = 2, detached_flag = 1, all_threads_flag = 2

    type, bind(c) :: c_options
        integer(c_size_t) :: size = 0
        type(c_ptr) :: artifact_path = c_null_ptr, report_path = c_null_ptr
        integer(c_int) :: sample_hz = 0, flags = 0
    end type

    ! The options, with the texts that they point to.
    type :: options_and_paths
        type(c_options) :: options
        character(kind=c_char) :: artifact(path_bytes), report(path_bytes)
    end type

    interface df_scope_tag
        module procedure tag_text, tag_int32, tag_int64
    end interface

    interface df_scope_add
        module procedure add_int32, add_int64
    end interface

    abstract interface
        subroutine takes_a_scope(scope) bind(c)
            import
            integer(df_scope), value :: scope
        end subroutine

        function begins_by_name(name) bind(c) result(scope)
            import
            character(kind=c_char), intent(in) :: name(*)
            integer(df_scope) :: scope
        end function
    end interface

    procedure(takes_a_scope), bind(c, name="df_operation_end") :: df_operation_end
    procedure(takes_a_scope), bind(c, name="df_phase_end") :: df_phase_end
    procedure(takes_a_scope), bind(c, name="df_scope_end") :: df_scope_end
    procedure(takes_a_scope), bind(c, name="df_scope_enter") :: df_scope_enter
    procedure(takes_a_scope), bind(c, name="df_scope_leave") :: df_scope_leave
    procedure(begins_by_name), bind(c, name="df_operation_begin") :: c_operation_begin
    procedure(begins_by_name), bind(c, name="df_phase_begin") :: c_phase_begin

    interface
        function df_scope_current() bind(c, name="df_scope_current") result(scope)
            import
            integer(df_scope) :: scope
        end function

        function c_scope_begin(parent, name, flags) bind(c, name="df_scope_begin") result(scope)
            import
            integer(df_scope), value :: parent
            character(kind=c_char), intent(in) :: name(*)
            integer(c_int), value :: flags
            integer(df_scope) :: scope
        end function

        subroutine c_scope_tag(scope, key, text) bind(c, name="df_scope_tag")
            import
            integer(df_scope), value :: scope
            character(kind=c_char), intent(in) :: key(*), text(*)
        end subroutine

        subroutine c_scope_add(scope, counter, amount) bind(c, name="df_scope_add")
            import
            integer(df_scope), value :: scope
            character(kind=c_char), intent(in) :: counter(*)
            integer(c_int64_t), value :: amount
        end subroutine

        subroutine c_scope_result(scope, text) bind(c, name="df_scope_result")
            import
            integer(df_scope), value :: scope
            character(kind=c_char), intent(in) :: text(*)
        end subroutine

        subroutine df_heap_alloc(block, bytes) bind(c, name="df_heap_alloc")
            import
            type(c_ptr), value :: block
            integer(c_size_t), value :: bytes
        end subroutine

        subroutine df_heap_free(block) bind(c, name="df_heap_free")
            import
            type(c_ptr), value :: block
        end subroutine

        function c_start(options) bind(c, name="df_start") result(status)
            import
            type(c_options), intent(in) :: options
            integer(c_int) :: status
        end function

        function c_stop() bind(c, name="df_stop") result(status)
            import
            integer(c_int) :: status
        end function

        function c_profile_begin(name, options, operation) bind(c, name="df_profile_begin") result(status)
            import
            character(kind=c_char), intent(in) :: name(*)
            type(c_options), intent(in) :: options
            integer(df_scope), intent(out) :: operation
            integer(c_int) :: status
        end function

        function c_profile_end(operation) bind(c, name="df_profile_end") result(status)
            import
            integer(df_scope), value :: operation
            integer(c_int) :: status
        end function

        function c_last_error() bind(c, name="df_last_error") result(text)
            import
            type(c_ptr) :: text
        end function

        function c_strlen(text) bind(c, name="strlen") result(length)
            import
            type(c_ptr), value :: text
            integer(c_size_t) :: length
        end function
    end interface

contains

    ! ---- Captures ----

    recursive subroutine df_start(artifact, report, hz, waits, markers_only, stat, errmsg)
        character(*), intent(in), optional :: artifact, report
        integer, intent(in), optional :: hz
        logical, intent(in), optional :: waits, markers_only
        integer, intent(out), optional :: stat
        character(*), intent(inout), optional :: errmsg
        type(options_and_paths), target :: given

        call set_options(given, artifact, report, hz, waits, markers_only)
        call tell_status(c_start(given%options), stat, errmsg)
    end subroutine

    recursive subroutine df_stop(stat, errmsg)
        integer, intent(out), optional :: stat
        character(*), intent(inout), optional :: errmsg

        call tell_status(c_stop(), stat, errmsg)
    end subroutine

    recursive subroutine df_profile_begin(name, operation, artifact, report, hz, waits, markers_only, stat, errmsg)
        character(*), intent(in) :: name
        integer(df_scope), intent(out) :: operation
        character(*), intent(in), optional :: artifact, report
        integer, intent(in), optional :: hz
        logical, intent(in), optional :: waits, markers_only
        integer, intent(out), optional :: stat
        character(*), intent(inout), optional :: errmsg
        type(options_and_paths), target :: given
        character(kind=c_char) :: c_name(name_bytes)

        call to_c(name, c_name)
        call set_options(given, artifact, report, hz, waits, markers_only)
        call tell_status(c_profile_begin(c_name, given%options, operation), stat, errmsg)
    end subroutine

    recursive subroutine df_profile_end(operation, stat, errmsg)
        integer(df_scope), intent(in) :: operation
        integer, intent(out), optional :: stat
        character(*), intent(inout), optional :: errmsg

        call tell_status(c_profile_end(operation), stat, errmsg)
    end subroutine

    ! ---- Markers ----

    recursive function df_operation_begin(name) result(scope)
        character(*), intent(in) :: name
        integer(df_scope) :: scope
        character(kind=c_char) :: c_name(name_bytes)

        call to_c(name, c_name)
        scope = c_operation_begin(c_name)
    end function

    recursive function df_phase_begin(name) result(scope)
        character(*), intent(in) :: name
        integer(df_scope) :: scope
        character(kind=c_char) :: c_name(name_bytes)

        call to_c(name, c_name)
        scope = c_phase_begin(c_name)
    end function

    recursive function df_scope_begin(parent, name, detached, all_threads) result(scope)
        integer(df_scope), intent(in) :: parent
        character(*), intent(in) :: name
        logical, intent(in), optional :: detached, all_threads
        integer(df_scope) :: scope
        character(kind=c_char) :: c_name(name_bytes)

        call to_c(name, c_name)
        scope = c_scope_begin(parent, c_name, &
                              ior(flag_if(detached, detached_flag), flag_if(all_threads, all_threads_flag)))
    end function

    recursive subroutine tag_text(scope, key, value)
        integer(df_scope), intent(in) :: scope
        character(*), intent(in) :: key, value
        character(kind=c_char) :: c_key(name_bytes), c_value(value_bytes)

        call to_c(key, c_key)
        call to_c(value, c_value)
        call c_scope_tag(scope, c_key, c_value)
    end subroutine

    recursive subroutine tag_int64(scope, key, value)
        integer(df_scope), intent(in) :: scope
        character(*), intent(in) :: key
        integer(int64), intent(in) :: value
        character(20) :: digits

        if (scope == 0) return
        write (digits, "(i0)") value
        call tag_text(scope, key, digits)
    end subroutine

    recursive subroutine tag_int32(scope, key, value)
        integer(df_scope), intent(in) :: scope
        character(*), intent(in) :: key
        integer(int32), intent(in) :: value

        call tag_int64(scope, key, int(value, int64))
    end subroutine

    recursive subroutine add_int64(scope, counter, amount)
        integer(df_scope), intent(in) :: scope
        character(*), intent(in) :: counter
        integer(int64), intent(in) :: amount
        character(kind=c_char) :: c_counter(name_bytes)

        call to_c(counter, c_counter)
        call c_scope_add(scope, c_counter, amount)
    end subroutine

    recursive subroutine add_int32(scope, counter, amount)
        integer(df_scope), intent(in) :: scope
        character(*), intent(in) :: counter
        integer(int32), intent(in) :: amount

        call add_int64(scope, counter, int(amount, int64))
    end subroutine

    recursive subroutine df_scope_result(scope, result)
        integer(df_scope), intent(in) :: scope
        character(*), intent(in) :: result
        character(kind=c_char) :: c_result(name_bytes)

        call to_c(result, c_result)
        call c_scope_result(scope, c_result)
    end subroutine

    ! ---- Between the two languages ----

    ! Drops trailing blanks, and adds the closing NUL. The usual trim(text) // c_null_char would allocate.
    recursive subroutine to_c(text, buffer)
        character(*), intent(in) :: text
        character(kind=c_char), intent(out) :: buffer(:)
        integer :: length, i

        length = min(len_trim(text), size(buffer) - 1)
        do i = 1, length
            buffer(i) = text(i:i)
        end do
        buffer(length + 1) = c_null_char
    end subroutine

    recursive function flag_if(wanted, flag) result(flags)
        logical, intent(in), optional :: wanted
        integer(c_int), intent(in) :: flag
        integer(c_int) :: flags

        flags = 0
        if (present(wanted)) flags = merge(flag, flags, wanted)
    end function

    recursive subroutine set_options(given, artifact, report, hz, waits, markers_only)
        type(options_and_paths), intent(out), target :: given
        character(*), intent(in), optional :: artifact, report
        integer, intent(in), optional :: hz
        logical, intent(in), optional :: waits, markers_only

        given%options%size = c_sizeof(given%options)
        given%options%flags = ior(flag_if(waits, waits_flag), flag_if(markers_only, markers_only_flag))
        if (present(hz)) given%options%sample_hz = int(hz, c_int)
        if (present(artifact)) then
            call to_c(artifact, given%artifact)
            given%options%artifact_path = c_loc(given%artifact)
        end if
        if (present(report)) then
            call to_c(report, given%report)
            given%options%report_path = c_loc(given%report)
        end if
    end subroutine

    ! Unlike Fortran's own statements, a failure with no stat does not stop the program.
    recursive subroutine tell_status(status, stat, errmsg)
        integer(c_int), intent(in) :: status
        integer, intent(out), optional :: stat
        character(*), intent(inout), optional :: errmsg
        character(kind=c_char), pointer :: cause(:)

        if (present(stat)) stat = -status
        if (status == 0) return
        call c_f_pointer(c_last_error(), cause, [c_strlen(c_last_error())])
        if (present(errmsg)) errmsg = transfer(cause, repeat(" ", size(cause)))
        if (.not. present(stat)) write (error_unit, "(*(a))") "dfprof: ", cause
    end subroutine
end module
