"""The script that a remote `sh -s` is given for one command. It works in dash, bash and busybox.

`frame` checks, starts and ends the command. What lies between differs: here the command is attached
to its session, and in `detached_script` it is not.

The script travels on standard input, so `ps` shows no value and sshd's AcceptEnv does not matter.
It is one block, so a transmission that is cut short runs nothing. Standard input then stays open.
When it ends, whether Dueline closed it or the connection broke, a watchdog ends the command.

A network that goes silent closes no stream. So a command that may be run again is leased: Dueline
sends an empty line (a beat) every few seconds, and a timer beside the watchdog ends the command
when the beats stop.

Both streams carry a mark before the command, and a mark with its exit code after it. The marks set
the command's output apart from a login's greeting, and show where it ends even while a background
child holds the pipes.
"""

import re
from shlex import join, quote

from dueline import Command, Failure
from servers.environment import MARKER_VARIABLE
from servers.intervals import GRACE_SECONDS, LEASE_SECONDS
from servers.output_files import RemoteFile
from servers.ssh.marks import say_function

#: In place of the exit code of a command that was ended because its lease ran out.
LEASE_EXPIRED = "unheard"
#: Whole seconds, which is all that POSIX `sleep` promises to take.
BEAT_SECONDS = max(1, LEASE_SECONDS // 10)
_MISSED_BEATS = 6
#: This long after its last beat, a leased command is gone. The timer sees a beat up to one beat
#: late, and one more is allowed for a slow server.
GONE_AFTER_SECONDS = (_MISSED_BEATS + 2) * BEAT_SECONDS + GRACE_SECONDS + 1
_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_HOME = re.compile(r"(~[\w.-]*)(?:/(.*))?", re.DOTALL | re.ASCII)

# The script keeps its state in functions and DUELINE_ names, which no parameter can have.
# USR1 dismisses the watchdog; USR2 tells the outer shell that the command is being ended.
# TERM is ignored before anything forks: a command may signal its group before a helper has run.
# The shell leads its process group, unless a sudo that waits for it does.
_FRAME = """{{
{enter}
command -v {program} >/dev/null || {{ printf %s {no_program} >&2; exit 1; }}
{make_file}exec 3<&0 </dev/null 5>&2 2>/dev/null
{say}
{ending}
finish() {{ kill -USR2 $$; end TERM; end CONT; sleep {grace}; {remove_file}end KILL; }}
launch() {{
  {feed}(
    trap - TERM HUP; exec 2>&6 6>&-
    {exports}
    exec {argv}
  )
}}
settle() {{
  while [ ! -r /proc/$$/environ ] || [ "$(marked)" ]; do sleep 0.1 || sleep 1; done
  {remove_file}end KILL
}}
DUELINE_GROUP=$$; kill -0 -$$ || DUELINE_GROUP=$PPID
DUELINE_ENDING=
trap '' TERM
trap DUELINE_ENDING=1 USR2
{body}
exit
}}
"""
_ENDING = """marked() {{ grep -ls {variable}={marker} /proc/[0-9]*/environ | cut -d/ -f3; }}
end() {{
  for DUELINE_PID in $(marked); do
    DUELINE_STAT=$(cat /proc/$DUELINE_PID/stat); set -- "$1" ${{DUELINE_STAT##*) }}
    [ "$4" = ${{DUELINE_GROUP:-$$}} ] || kill -$1 $DUELINE_PID
  done
  kill -$1 -${{DUELINE_GROUP:-$$}}
}}"""
# `relay` goes on reading once sshd has closed the channel, or a background child would die of
# SIGPIPE. WINCH passes a beat to the timer, and URG tells of the lease's end. Untrapped, both do
# nothing.
_ATTACHED = """relay() {{ cat || cat >/dev/null; }}
DUELINE_TIMER= DUELINE_UNHEARD=
{timer}(
  trap '' HUP; while read -r DUELINE_LINE <&3; do kill -WINCH $DUELINE_TIMER; done
  trap '' USR1; finish
) >/dev/null 5>&- &
DUELINE_WATCHDOG=$!
exec 3<&-
{{
  {{
    trap DUELINE_UNHEARD={unheard} URG
    say go; say go >&6
    launch
    DUELINE_CODE=$?
    kill -USR1 $DUELINE_WATCHDOG $DUELINE_TIMER
    DUELINE_CODE=${{DUELINE_UNHEARD:-$DUELINE_CODE}}
    say exit.$DUELINE_CODE; say exit.$DUELINE_CODE >&6
  }} 6>&1 >&4 4>&- 5>&- | relay >&5 4>&-
}} 4>&1 | relay
[ -z "$DUELINE_ENDING" ] || settle"""
_TIMER = """(
  trap '' HUP; trap DUELINE_MISSED=0 WINCH; DUELINE_MISSED=0
  while [ $((DUELINE_MISSED += 1)) -le {missed} ]; do sleep {beat}; done
  trap '' USR1; kill -URG -$DUELINE_GROUP; finish
) >/dev/null 3<&- 5>&- &
DUELINE_TIMER=$!
"""


def complaints(command: Command) -> list[tuple[str, str, str]]:
    """What the script prints if it cannot start, each as the arguments of `Failure.quoting`."""
    return [
        ("Cannot enter the directory ", command.directory, "."),
        ("Cannot start ", command.argv[0], ": not found."),
    ]


def write_script(
    command: Command, token: str, leased: bool = False, file: RemoteFile | None = None
) -> bytes:
    timer = _TIMER.format(missed=_MISSED_BEATS, beat=BEAT_SECONDS) if leased else ""
    return frame(command, token, token, _ATTACHED.format(timer=timer, unheard=LEASE_EXPIRED), file)


def ending_functions(marker: str) -> str:
    """`marked` lists the processes that carry the marker; `end SIGNAL` adds the shell's group."""
    return _ENDING.format(variable=MARKER_VARIABLE, marker=marker)


def frame(
    command: Command, token: str, marker: str, body: str, file: RemoteFile | None = None
) -> bytes:
    """A whole script. `body` has the session's input on descriptor 3, and its errors on 5.

    It calls `launch`, with the command's errors on 6. To end the command, a watchdog calls
    `finish`, and the outer shell then calls `settle`.
    """
    # With a lower SHLVL, bash takes itself for sshd's own child and reads the rc files once more.
    environment = {"SHLVL": "2", **command.environment, MARKER_VARIABLE: marker}
    for name in environment:
        if not _NAME.fullmatch(name):
            raise Failure(f"A shell cannot have a variable named {name!r}.")
    no_directory, no_program = complaints(command)
    script = _FRAME.format(
        enter=_enter(command.directory, "".join(no_directory)),
        no_program=quote("".join(no_program)),
        program=quote(command.argv[0]),
        make_file=file.make if file else "",
        remove_file=file.remove if file else "",
        say=say_function(token),
        ending=ending_functions(marker),
        grace=GRACE_SECONDS,
        feed=f"printf %s {quote(command.stdin)} | " if command.stdin else "",
        exports="export " + join(f"{name}={value}" for name, value in environment.items()),
        argv=join(command.argv),
        body=body,
    )
    if "\0" in script:
        raise Failure.quoting("Cannot start ", command.argv[0], ": embedded null byte.")
    return script.encode()


def _enter(directory: str, complaint: str) -> str:
    if not directory:
        return ""
    home = _HOME.fullmatch(directory)
    word = f"{home[1]}/{quote(home[2] or '')}" if home else quote(directory)
    return f"cd -- {word} 2>/dev/null || {{ printf %s {quote(complaint)} >&2; exit 1; }}"
