#!/bin/sh
# python3, python and pytest on the fast path. Asks the run's supervisor (calls.py) to fork a Python that has its
# imports done, and waits for the exit code. With any other reply, or while another call is under way, the real one runs.
mathvet_reply=
for mathvet_descriptor in 3 4 5 6 7 8 9 63; do
    [ -e /dev/fd/$mathvet_descriptor ] && mathvet_reply=cold
done
set -C
if [ -z "$mathvet_reply" ] && true 2>/dev/null >/run/mathvet/turn; then
    { echo $$ >&9 && read -r mathvet_reply <&8; } 5<&0 6>&1 8<>/run/mathvet/reply 9<>/run/mathvet/call
fi
case $mathvet_reply in [0-9]*) exit "$mathvet_reply" ;; esac
exec "/opt/mathvet/bin/${0##*/}" "$@"
