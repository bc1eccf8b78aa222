#!/bin/bash
# The lifetime and the signal state of the command under papi stat and papi run.
# shellcheck disable=SC2016 # for the inner shells
source "$(dirname "$0")/common.sh"
ulimit -c 0

sleep_command=(sh -c 'echo $$ >pid.new; mv pid.new pid; exec sleep 300 >/dev/null 2>&1')

# wait_until COMMAND...: polls COMMAND until it succeeds, with a timeout of 60 s.
wait_until() {
    local attempt
    for ((attempt = 0; attempt < 1200; attempt++)); do
        "$@" && return
        sleep 0.05
    done
    false
}

# A zombie counts as ended, because an orphan remains a zombie if init does not reap it.
has_command_ended() { ! grep -qs '^State:.[^Z]' "/proc/$(<pid)/status"; }

# start_stat ARGUMENT...: sets papi_pid once the command has written its pid.
start_stat() {
    rm -f pid out
    env --default-signal papi stat -e faults --format json "$@" &
    papi_pid=$!
    wait_until test -e pid
}

# wait_for_status STATUS
wait_for_status() {
    local status=0
    wait "$papi_pid" || status=$?
    [ "$status" = "$1" ]
}

terminating_signals_are_forwarded() {
    local signal
    for signal in HUP INT QUIT USR1 USR2 PIPE ALRM TERM XCPU XFSZ VTALRM PROF IO PWR RTMIN RTMAX; do
        start_stat -o out -- "${sleep_command[@]}"
        kill -s $signal "$papi_pid"
        wait_for_status $((128 + $(kill -l $signal)))
        has_command_ended
        assert_rows out 'value("faults") > 0'
    done
}

command_terminates_when_papi_is_killed() {
    local signal interval
    for signal in KILL ABRT; do
        for interval in '' --interval=10; do
            start_stat $interval -o out -- env --ignore-signal "${sleep_command[@]}"
            kill -s $signal "$papi_pid"
            wait_for_status $((128 + $(kill -l $signal)))
            wait_until has_command_ended
        done
    done
}

# start_stat_on_pipe ENV_OPTION COMMAND...: closes the read end once the command has written its pid.
start_stat_on_pipe() {
    rm -f pid fifo terminated
    mkfifo fifo
    env "$1" papi stat -e faults -I 100 -o - -- "${@:2}" >fifo 2>errors &
    papi_pid=$!
    wait_until test -e pid <fifo
}

closed_pipe_terminates_the_command_gracefully() {
    local command=(sh -c 'trap "touch terminated; exit" TERM; echo $$ >pid; while sleep 0.05; do :; done')
    start_stat_on_pipe --default-signal=PIPE "${command[@]}"
    wait_for_status 141
    [ -e terminated ]
    [ ! -s errors ]
    start_stat_on_pipe --ignore-signal=PIPE "${command[@]}"
    wait_for_status 141
    [ -e terminated ]
}

command_that_ignores_sigterm_is_killed() {
    start_stat_on_pipe --default-signal=PIPE env --ignore-signal=TERM "${sleep_command[@]}"
    wait_for_status 141
    [ ! -e "/proc/$(<pid)" ]
}

# The command may be terminated before it runs anything, so it is found by its working directory.
write_error_terminates_the_command() {
    mkdir write_error
    (cd write_error && assert_exit_status 125 timeout 60 papi stat -e faults -I 10 -o /dev/full -- sleep 300)
    grep 'No space left' write_error/errors
    (cd write_error && assert_exit_status 153 timeout 60 prlimit --fsize=0 papi stat -e faults -I 10 -o out -- sleep 300)
    [ -z "$(find /proc/[0-9]*/cwd -maxdepth 0 -lname "$(pwd -P)/write_error" 2>/dev/null)" ]
}

command_inherits_dispositions_and_mask() {
    local options expected print_signals=(grep -E '^Sig(Blk|Ign)' /proc/self/status)
    for options in --default-signal --ignore-signal=PIPE --ignore-signal=CHLD,HUP,RTMIN --ignore-signal \
        --block-signal=TERM,PIPE,CHLD,RTMAX --block-signal; do
        expected=$(env --default-signal $options "${print_signals[@]}")
        [ "$(env --default-signal $options papi run "${print_signals[@]}")" = "$expected" ]
        [ "$(env --default-signal $options papi stat -e faults -o out "${print_signals[@]}")" = "$expected" ]
        [ "$(env --default-signal $options papi stat -e faults -I 10 -o out "${print_signals[@]}")" = "$expected" ]
        [ "$(env --default-signal $options papi stat -e faults -r 2 -o out "${print_signals[@]}")" = "$expected"$'\n'"$expected" ]
    done
}

signal_that_papi_inherited_as_blocked_is_forwarded() {
    rm -f pid
    env --block-signal=TERM papi stat -e faults -o out -- env --default-signal=TERM "${sleep_command[@]}" &
    papi_pid=$!
    wait_until test -e pid
    kill -TERM "$papi_pid"
    wait_until has_command_ended
    wait_for_status 143
}

run_tests terminating_signals_are_forwarded command_terminates_when_papi_is_killed \
    closed_pipe_terminates_the_command_gracefully command_that_ignores_sigterm_is_killed write_error_terminates_the_command \
    command_inherits_dispositions_and_mask signal_that_papi_inherited_as_blocked_is_forwarded
