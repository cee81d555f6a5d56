"""Sends mail, and records the outcome for each recipient so that nobody gets it twice."""

import smtplib
from collections import defaultdict
from collections.abc import Sequence

from dueline import Failure
from reports import mail
from reports.attachments import Enclosures, enclosures_of
from reports.audience import Visibility, visibility_by_user
from reports.delivery import Delivery, Undeliverable, record
from reports.letter import Letter
from reports.models import Message
from servers import smtp
from tasks import access
from tasks.masking import storable

_IN_DOUBT = "The server did not confirm the mail, and may have delivered it."


def send(delivery: Delivery) -> None:
    message = delivery.message
    audiences = _audiences(delivery)
    problems: dict[str, str] = {}
    if audiences:
        if message.server is None:
            raise Undeliverable("Its mail server has been deleted.")
        if not access.granted_servers(message.task.project).filter(pk=message.server.pk).exists():
            raise Undeliverable(access.not_granted(message.task.project, "servers", message.server))
        server = message.server.as_data()
        enclosures = enclosures_of(message)
        delivery.notes += enclosures.notes
        with smtp.connect(server) as session:
            for visibility, addresses in audiences.items():
                shown = enclosures if visibility.output else Enclosures()
                problems |= _send_to(session, delivery, visibility, server.sender, addresses, shown)
    problems |= message.given_up
    if problems:
        text = " ".join(f"{address}: {problem}" for address, problem in problems.items())
        raise Failure(text) if problems.keys() - message.given_up else Undeliverable(text)
    if not message.delivered_to:
        raise Undeliverable(" ".join(delivery.notes) or "Its users no longer exist.")


def _audiences(delivery: Delivery) -> dict[Visibility, list[str]]:
    """The addresses still to be mailed, grouped by what they may see. Each group gets one mail."""
    message, letter = delivery.message, delivery.letter
    visibilities, delivery.notes = visibility_by_user(
        message, letter.step_projects, letter.details, letter.named_tasks
    )
    delivery.notes += [f"{user} has no email address." for user in visibilities if not user.email]
    recipients = [(address, Visibility()) for address in message.to]
    recipients += [
        (user.email, visibility) for user, visibility in visibilities.items() if user.email
    ]
    seen = {address.lower() for address in [*message.delivered_to, *message.given_up]}
    audiences = defaultdict(list)
    for address, visibility in recipients:
        if address.lower() not in seen:
            seen.add(address.lower())
            audiences[visibility].append(address)
    return audiences


def _send_to(
    session: smtplib.SMTP,
    delivery: Delivery,
    visibility: Visibility,
    sender: str,
    addresses: Sequence[str],
    enclosures: Enclosures,
) -> dict[str, str]:
    message = delivery.message
    content = _content(delivery.letter, visibility, sender, addresses, enclosures)
    problems = _send_and_record(session, message, sender, addresses, content)
    refused = [address for address in addresses if address in message.given_up]
    if not (refused and enclosures.files):
        return problems
    # A file that is too large for the server, or that its filter dislikes, must not cost the news.
    note = f"The mail was refused with its attachments, and goes without. {problems[refused[0]]}"
    for address in refused:
        del problems[address], message.given_up[address]
    without_files = Enclosures(notes=[*enclosures.notes, note])
    problems |= _send_to(session, delivery, visibility, sender, refused, without_files)
    delivery.notes.append(note)
    return problems


def _content(
    letter: Letter,
    visibility: Visibility,
    sender: str,
    addresses: Sequence[str],
    enclosures: Enclosures,
) -> bytes:
    notes = enclosures.notes
    content = mail.compose(
        sender, addresses, letter.title(visibility), letter.plain(visibility, notes)
    )
    content.add_alternative(letter.html(visibility, notes), subtype="html", cte="quoted-printable")
    for file in enclosures.files:
        kind, subtype = file.media_type.split("/")
        params = {"charset": file.charset} if file.charset else {}
        # The library would decode an encoded word, and with it any line break that it hides.
        name = file.name.replace("=?", "=_")
        content.add_attachment(file.content, kind, subtype, filename=name, params=params)
    return content.as_bytes()


def _send_and_record(
    session: smtplib.SMTP, message: Message, sender: str, addresses: Sequence[str], content: bytes
) -> dict[str, str]:
    """Send one mail, record who has it, and return why the others do not."""

    def save(in_doubt: Sequence[str] = ()) -> None:
        given_up = message.given_up | dict.fromkeys(in_doubt, _IN_DOUBT)
        record(message, delivered_to=message.delivered_to, given_up=given_up)

    try:
        # Just before the mail's end, the recipients are saved as in doubt. If the worker dies
        # before the server answers, the next try then does not mail them again.
        refusals = mail.transmit(session, sender, addresses, content, before_end=save)
    except mail.Unconfirmed as unconfirmed:
        message.given_up |= dict.fromkeys(unconfirmed.addresses, _IN_DOUBT)
        save()
        # Not a final failure: the next try mails the recipients that this connection did not reach.
        raise Failure(_IN_DOUBT) from None
    except Failure:
        save()
        raise
    problems = {address: storable(str(refusal)) for address, refusal in refusals.items()}
    message.delivered_to += [address for address in addresses if address not in refusals]
    message.given_up |= {
        address: problems[address] for address in refusals if refusals[address].is_final
    }
    save()
    return problems
