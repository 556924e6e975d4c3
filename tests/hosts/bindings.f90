! The corners of the Fortran module.
program corners
    use, intrinsic :: iso_fortran_env, only: int64
    use dfprof
    implicit none
    character(40) :: padded = "padded", path = "x.dfprofile"
    character(200) :: message = ""
    integer(df_scope) :: whole, scope
    integer :: status

    if (df_phase_begin("too early") /= 0) error stop "a scope with no capture"
    call df_start(artifact="/dev/null/x", stat=status, errmsg=message)
    print "(i0, 1x, a)", status, trim(message)
    call df_stop()

    call df_profile_begin("whole", whole, artifact=path, report="x.html", hz=100, markers_only=.true., stat=status)
    if (status /= 0 .or. df_scope_current() /= whole) error stop "no operation"
    call df_phase_end(df_phase_begin(repeat("x", 3000)))

    scope = df_scope_begin(whole, padded, detached=.true.)
    if (df_scope_current() /= whole) error stop "a detached scope is current"
    call df_scope_tag(scope, "text", padded)
    call df_scope_tag(scope, "least", -huge(1_int64))
    call df_scope_add(scope, "bytes", 5000000000_int64)
    call df_scope_add(scope, "bytes", -1)
    call df_scope_end(scope)
    call df_profile_end(whole)
end program
