"""The shell scripts that start, follow and remove a command that is detached from its session.

sshd gives each session a process group and no terminal, so a command is detached as soon as nothing
of it depends on the channel. All else goes through `~/.dueline-runs/v1`, whose layout a later
release must be able to read:

    since             When this folder was made, and after a dot by which process. A missing marker
                      proves nothing before that.
    NAME.marker       An empty file if the command was started, a folder if its start is refused.
                      Whoever makes it first has decided. It outlives NAME.
    NAME/out.OFFSET   The output in segments, each named for the offset of its first byte.
    NAME/err.OFFSET   The same for its errors.
    NAME/is.WORD      What has happened: `exit.CODE`, `timeout`, `stopped`, and for each stream
                      `whole-out` or `cut-out`. They are empty, so that a full disk takes them.
    NAME/bell         A FIFO that wakes the follower. Its end of file says that the command's shell
                      is gone, which no reuse of a process id or restart of the server can falsify.
    NAME/control      A FIFO that the watchdog reads. A line ends the command. So does its end of
                      file, which comes when the `sleep` of the timeout is over.

A pump for each stream copies the command's output to the segments. A follower sends them to the
worker, which answers with orders on standard input. Only the follower touches the channel.
"""

import hashlib
import math
from collections.abc import Iterable, Mapping

from dueline import Command
from dueline.output import Stream
from servers.intervals import GRACE_SECONDS
from servers.output_files import VARIABLE, read_command
from servers.ssh.marks import say_function
from servers.ssh.script import ending_functions, frame

SEGMENT_BYTES = 1024 * 1024
#: For each stream. A command that is this far ahead of what is stored waits at its next write.
MAX_UNSTORED_BYTES = 32 * SEGMENT_BYTES
#: A start's marker is kept at least this long.
MARKER_DAYS = 2
#: After this long, a refusal is removed, and so is the folder of a command that nobody came for.
ABANDONED_DAYS = 30
#: The names of the streams in the folder and in the follower's words.
FILES: dict[Stream, str] = {"stdout": "out", "stderr": "err"}

_TOP = '"$HOME"/.dueline-runs'
_BASE = f"{_TOP}/v1"
#: What a pipe holds on Linux.
_BLOCK_BYTES = 64 * 1024
_READS_BETWEEN_CHECKS = 8
#: A pump whose reads give less than this on average rests between them.
_SHORT_READ_BYTES = 16 * 1024
_READS_WITHOUT_REST = 16
#: More than the largest pipe holds. What background children print after that is discarded.
_READS_AFTER_EXIT = 100

# In a home such as /tmp, another user can have prepared either folder, or a link in its place.
# Modes are spelt out, because a default ACL overrides the umask.
_OWNING = f"""top_is_ours() {{ [ -O {_TOP} ] && {{ [ ! -L {_TOP} ] || [ -O "$HOME" ]; }}; }}
is_ours() {{ top_is_ours && [ -O {_BASE} ] && [ ! -L {_BASE} ]; }}
make_base() {{
  [ -e {_TOP} ] || mkdir -m 700 {_TOP}
  top_is_ours && {{ [ -e {_BASE} ] || mkdir -m 700 {_BASE}; is_ours; }}
}}"""

# `true` makes the empty files, because a failed redirection of `:` would end the shell.
# `span` finds the segment that holds an offset (`at`), and the one after it (`next`).
# The follower lists the words before it copies, so that a word comes after the output before it.
# Only the newest follower may take the bell: an older one passes it on, and leaves.
_FOLLOWING = """span() {{
  at= next=
  for file in $1.[0-9]*; do
    [ -e "$file" ] || continue; n=${{file#*.}}
    if [ $n -le $2 ]; then [ ${{at:-0}} -gt $n ] || at=$n
    elif [ ${{next:-$n}} -ge $n ]; then next=$n; fi
  done
}}
tell() {{ say "$@" && say "$@" >&5 || exit; }}
filled() {{ [ -s $1 ] || [ ! -e $1 ]; }}
follow() {{
  trap exit URG
  span out $1; out=${{at:-$next}}; span err $2; err=${{at:-$next}}
  [ -p bell ] && command exec 9<>bell 8<bell 6<out.$out 7<err.$err || {{ tell missing; exit; }}
  exec 9>&-
  say from.$out; say from.$err >&5
  told= rang=
  while true >rung; more= words=; do
    for file in is.*; do [ ! -e "$file" ] || words="$words ${{file#is.}}"; done
    span out $out; ! filled out.$out || cat <&6 || exit
    [ -z "$next" ] || {{ more=1 out=$next; exec 6<out.$out; }}
    span err $err; ! filled err.$err || cat <&7 >&5 || exit
    [ -z "$next" ] || {{ more=1 err=$next; exec 7<err.$err; }}
    [ -z "$more" ] || continue
    [ "$words$rang" = "$told" ] || tell $words $rang
    told=$words
    [ "$rang" != over ] || exit
    read -r rang <&8 || rang=over
    if read -r who <follower && [ "$who" != $$ ]; then echo "${{rang#over}}" 1<>bell; exit; fi
  done
}}
drop() {{
  span $1 $2
  for file in $1.[0-9]*; do [ "${{file#*.}}" -lt ${{at:-0}} ] && rm -f $file; done
}}
serve() {{
  follow $1 $2 </dev/null &
  exec >/dev/null 5>&- 9>&-
  while read -r order first second; do
    case $order in
      stored) drop out $first; drop err $second;;
      flush) for file in out err; do [ -p $file ] && printf '\\036{name}\\n' 1<>$file; done;;
      *) [ -p control ] || break; echo $order 1<>control;;
    esac
  done
  kill -URG $!
}}"""

# `dd` is the one POSIX tool that copies whatever a single read gives, and says if that was nothing.
# A pump that cannot go on discards the rest, since the command must not die of SIGPIPE.
# It rests between short reads, so that a chatty command does not cost a process for each line.
# The last segment is never closed once the command has ended: the marks of `flush` go there, and
# offsets do not count them.
# Nothing starts until the worker answers `ready` with `go`, and the timeout counts from earlier.
# So a start that is held up on its way cannot run after the worker has given it up.
# The command runs in the foreground, because a background job cannot be given back INT and QUIT.
_START = """DUELINE_RUN={run}
{owning}
{following}
note() {{ if true >"$DUELINE_RUN/is.$1"; then echo >&9; else echo $1 >&9; fi; }}
pump() {{
  exec <"$DUELINE_RUN/$1"
  name=$1 how=cut base=0 size=0 reads=0 bulk= left={reads_after_exit}
  trap 'note $how-$name; exec cat 9>&- 6>&-' EXIT
  export LC_ALL=C; cd "$DUELINE_RUN" && command exec 6>>$name.0 || exit
  while got=$(dd bs={block} count=1 2>&1 >&6) || exit; do
    case $got in 0+0*) trap - EXIT; note whole-$name; exit;; esac
    [ -s rung ] || {{ echo >rung; echo >&9; }}
    reads=$((reads + 1))
    case $got in 0+1*) [ $reads -lt {unrested} ] || [ "$bulk" ] || sleep 0.01;; esac
    if [ -e ended ]; then
      bulk=; [ $((left -= 1)) -gt 0 ] || {{ how=whole; exit; }}
    elif [ $((reads % {reads})) = 0 ]; then
      before=$size; size=$(wc -c <$name.$base) || exit
      bulk=; [ $(($size - $before)) -lt {bulk} ] || bulk=1
      [ $size -ge {segment} ] || continue
      while set -- $name.[0-9]*; [ $# -ge {segments} ] && [ ! -e ended ]; do
        sleep 0.2 || sleep 1
      done
      base=$((base + $size)) size=0; command exec 6>>$name.$base || exit
    fi
  done
}}
taken() {{
  if [ -d "$DUELINE_RUN.marker" ]; then say refused
  else [ -e "$DUELINE_RUN.marker" ] && say taken; fi
}}
leave() {{ is_ours && rm -rf "$DUELINE_RUN"; kill -KILL $DUELINE_WATCHDOG $DUELINE_TIMER; exit; }}
give_up() {{ taken || say cannot.$1; leave; }}
! taken || exit
{findable}(
  umask 077; case $HOME in /*) ;; *) exit 1;; esac
  make_base || exit 1
  [ -s {base}/since ] || {{ chmod 700 {base} && date +%s.$$ >>{base}/since; }}
  mkdir -m 700 "$DUELINE_RUN" || {{ [ -d "$DUELINE_RUN" ] && exit 9; exit 1; }}
  cd "$DUELINE_RUN" && mkfifo bell control out err && echo $$ >pid &&
    true >out.0 && true >err.0{make_file}
) || {{ [ $? != 9 ] || {{ say taken; exit; }}; give_up folder; }}
trap '' HUP
command exec 9<>"$DUELINE_RUN/bell" 4<>"$DUELINE_RUN/control" 7<"$DUELINE_RUN/control" ||
  give_up folder
{timer}
(
  exec >/dev/null 3<&- 5>&- 9>&-; read -r why <&7; trap '' USR1
  command exec 9<>"$DUELINE_RUN/bell"; note ${{why:-timeout}}; finish
) &
DUELINE_WATCHDOG=$!
exec 4>&- 7<&-
trap leave PIPE; read -r DUELINE_LINE <{base}/since; say ready.$DUELINE_LINE
read -r DUELINE_LINE <&3 && [ "$DUELINE_LINE$DUELINE_ENDING" = go ] || leave
set -C; true >"$DUELINE_RUN.marker" || give_up folder; set +C
true >"$DUELINE_RUN/started"; trap - PIPE
( cd "$DUELINE_RUN" && serve 0 0 ) <&3 3<&- &
DUELINE_SESSION=$!
exec 3<&- >/dev/null 5>&-
pump out &
DUELINE_PUMPS=$!
pump err &
DUELINE_PUMPS="$DUELINE_PUMPS $!"
{export_file}launch >"$DUELINE_RUN/out" 6>"$DUELINE_RUN/err" 9>&-
DUELINE_CODE=$?
kill -USR1 $DUELINE_WATCHDOG
true >"$DUELINE_RUN/ended"; note exit.$DUELINE_CODE
[ -z "$DUELINE_ENDING" ] || {{ wait $DUELINE_PUMPS; settle; }}
kill -KILL $DUELINE_TIMER
exec 9>&-
wait $DUELINE_SESSION"""
_TIMER = "sleep {seconds} >/dev/null 3<&- 5>&- 7<&- 9>&- &\nDUELINE_TIMER=$!\nexec 4>&-"
_FINDABLE = "[ -r /proc/$$/environ ] || { say cannot.find; exit; }\n"
_FOLLOWABLE = "[ -p {run}/bell ] && {{ [ -f {run}.marker ] || [ -e {run}/started ]; }}"

_ATTACH = """{{
exec 5>&2 2>/dev/null
{say}
{owning}
{following}
is_ours && {followable} && cd {run} || {{ tell missing; exit; }}
echo $$ >follower; echo 1<>bell
for file in ended is.timeout is.stopped; do
  [ ! -e $file ] || {{ say now.$(date +%s) then.$(date -r $file +%s); break; }}
done
serve {stdout} {stderr}
exit
}}
"""

_INQUEST = """exec 2>/dev/null; umask 077
{ending}
{owning}
if make_base; then
  [ -e {run}/started ] || mkdir {run}.marker
  [ ! -d {run}.marker ] || {{ echo refused; rm -rf {run}; }}
  [ ! -f {run}.marker ] && [ ! -e {run}/started ] || echo started
  ! {{ {followable}; }} || echo followable
  echo since $(cat {base}/since)
elif [ -e {base} ]; then echo foreign; fi
echo now $(date +%s); echo uptime $(cat /proc/uptime)
[ -z "$(marked)" ] || echo running
"""

_END = """exec 2>/dev/null
{ending}
end TERM; end CONT; waited=0
while [ "$(marked)" ] && [ $((waited += 1)) -le {grace} ]; do sleep 1; done
end KILL; exit 0
"""

# A process that still writes there can keep a folder from emptying at the first try.
_FORGET = """{owning}
is_ours && cd {base} 2>/dev/null || exit 0
for name in {names}; do
  [ -e $name/ended ] || [ ! -p $name/control ] || echo stopped 1<>$name/control
done
rm -rf {names} || rm -rf {names}
"""

# The shell splits what `find` prints, so a name with other characters could stand for another file.
_TIDY = """chmod 700 .
find . ! -name . -prune -name '*.marker' -type f -mtime +{marker_days} -exec rm -f {{}} +
for name in $(find . ! -name . -prune ! -name '*[!a-z0-9.]*' -type d -mtime +{abandoned_days}); do
  read -r pid <$name/pid && [ ! -e $name/ended ] && kill -0 $pid || rm -rf $name
done 2>/dev/null
"""


class RunFolder:
    """The scripts for the work of one token."""

    def __init__(self, token: str) -> None:
        #: Also the marker of its processes. It differs from the token, which marks the attempt's
        #: local processes: those are ended with their worker, and the server may be the same host.
        self.name = hashlib.sha256(token.encode()).hexdigest()[:32]
        self._run = f"{_BASE}/{self.name}"
        self._followable = _FOLLOWABLE.format(run=self._run)
        self._following = _FOLLOWING.format(name=self.name)

    def start(self, command: Command, token: str, seconds: float | None, repeatable: bool) -> bytes:
        timer = "DUELINE_TIMER="
        if seconds is not None:
            timer = _TIMER.format(seconds=max(math.ceil(seconds), 1))
        file = f'export {VARIABLE}="$DUELINE_RUN/outputs"\n' if command.output_file else ""
        body = _START.format(
            base=_BASE,
            run=self._run,
            owning=_OWNING,
            following=self._following,
            # Should the folder be lost, only /proc can show that a rerun would not overlap.
            findable=_FINDABLE if repeatable else "",
            timer=timer,
            make_file=" && true >outputs" if file else "",
            export_file=file,
            block=_BLOCK_BYTES,
            reads=_READS_BETWEEN_CHECKS,
            unrested=_READS_WITHOUT_REST,
            bulk=_READS_BETWEEN_CHECKS * _SHORT_READ_BYTES,
            reads_after_exit=_READS_AFTER_EXIT,
            segment=SEGMENT_BYTES,
            segments=MAX_UNSTORED_BYTES // SEGMENT_BYTES,
        )
        return frame(command, token, self.name, body)

    def attach(self, token: str, offsets: Mapping[Stream, int]) -> bytes:
        """Sends each stream from the start of the segment that holds its offset."""
        return _ATTACH.format(
            say=say_function(token),
            owning=_OWNING,
            following=self._following,
            followable=self._followable,
            run=self._run,
            stdout=offsets["stdout"],
            stderr=offsets["stderr"],
        ).encode()

    @property
    def inquest(self) -> Command:
        """Refuses a start that has not come yet, and prints a line for each fact that it finds."""
        text = _INQUEST.format(
            ending=ending_functions(self.name),
            owning=_OWNING,
            base=_BASE,
            run=self._run,
            followable=self._followable,
        )
        return _shell(text)

    @property
    def end(self) -> Command:
        """Ends the processes of a command whose watchdog is gone or out of reach."""
        return _shell(_END.format(ending=ending_functions(self.name), grace=GRACE_SECONDS))

    @property
    def outputs(self) -> Command:
        return _shell(f"{_OWNING}\nis_ours && " + read_command(f"{self._run}/outputs"))


def forget(names: Iterable[str], tidy: bool) -> Command:
    """Removes these folders, and ends what still runs in one. `tidy` adds all that is too old."""
    text = _FORGET.format(owning=_OWNING, base=_BASE, names=" ".join(names))
    if tidy:
        # `-mtime +N` means at least N + 1 days.
        text += _TIDY.format(marker_days=MARKER_DAYS - 1, abandoned_days=ABANDONED_DAYS - 1)
    return _shell(text)


def _shell(text: str) -> Command:
    return Command(["sh", "-c", text])
