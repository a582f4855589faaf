"""Words a digest, and delivers it by mail and by webhook."""

import html
import http.client
import json
import re
import smtplib
import socket
import ssl
import textwrap
import urllib.request
from collections.abc import Sequence
from email.message import EmailMessage
from email.utils import formatdate, make_msgid
from pathlib import Path

import webencodings

from condorwatch.config.tables import Notify
from condorwatch.config.units import parse_address
from condorwatch.core.model.order import ActionResult, Order, Receipt
from condorwatch.core.text.formatting import counted, duration
from condorwatch.core.text.grouping import grouped
from condorwatch.templating import render

MAX_GROUPS = 50
MAX_LISTED = 1000
# The start of whatever a chat server would turn into a mention, a link or an image.
_CHAT_MARKUP = re.compile(
    r"""
      (?<![a-z0-9])@                          # @someone, but not slot1@node7
    | @(?=everyone|here|channel\b|all\b)      # Discord finds its own even inside a word
    | <(?=[!@\#a-z])                          # <!channel>, <@U123>, <#C123>, <https://...|label>
    | \](?=[(\[:])                            # [label](target), ![image](target) and references
    | :(?=//) | \bwww(?=\.)                   # a bare address, whose page or image would be previewed
    """,
    re.VERBOSE | re.IGNORECASE | re.ASCII,
)


def deliver(settings: Notify, owner: str | None, notices: Sequence[Order], may_opt_out: bool) -> Receipt:
    """Done once any channel has taken it, since a second try would repeat it there."""
    host = socket.gethostname()
    subject = f"condorwatch on {host}: {counted(len(notices), 'finding')} about {'your jobs' if owner else 'the pool'}"
    paragraphs = _paragraphs(notices, may_opt_out)
    reached, failed = [], []
    channels = {
        "mail": settings.smtp and (lambda: _mail(settings, owner, subject, paragraphs)),
        "webhook": settings.webhook and (lambda: _post(settings, owner, [subject, *paragraphs], notices)),
    }
    for channel, send in channels.items():
        if send:
            try:
                reached.append(send())
            except (OSError, ValueError, http.client.HTTPException) as error:
                failed.append(f"{channel} failed: {error}")
    return Receipt(
        ActionResult.DONE if reached else ActionResult.FAILED, "; ".join(reached + failed) or "[notify] has no channel"
    )


def _next(order: Order) -> str:
    if order.next_action is None:
        return "condorwatch will do nothing more about it."
    will = "will" if order.enforced else "would, if it were not only observing,"
    when = f"in {duration(order.next_after)}" if order.next_after else "now"
    unless = "Unless that changes" if order.confirmed else "If that is confirmed"
    return f"{unless}, condorwatch {will} {order.next_action.will} {when}."


def _paragraphs(notices: Sequence[Order], may_opt_out: bool) -> list[str]:
    groups = grouped(notices, lambda order: (order.rule, order.cause, _next(order)))
    return render("digest.txt", groups=groups, most=MAX_GROUPS, what_next=_next, may_opt_out=may_opt_out).splitlines()


def _mail(settings: Notify, owner: str | None, subject: str, paragraphs: Sequence[str]) -> str:
    domain = settings.mail_domain or socket.gethostname()
    # The address comes from the account's name alone: notify_user is the job's own text, and could name anyone.
    if owner is not None and not re.fullmatch(r"\w[\w.+-]*", owner, re.ASCII):
        raise ValueError(f"{owner!r} cannot be part of a mail address")
    recipient = f"{owner}@{domain}" if owner else settings.admin
    if recipient is None:
        raise ValueError("set notify.admin to get mail about machines and the pool")
    message = EmailMessage()
    message["From"], message["To"], message["Subject"] = settings.sender or f"condorwatch@{domain}", recipient, subject
    message["Date"], message["Message-ID"] = formatdate(localtime=True), make_msgid(domain=domain)
    message["Auto-Submitted"] = "auto-generated"
    text = "\n\n".join(textwrap.fill(paragraph, 76, break_on_hyphens=False) for paragraph in paragraphs)
    message.set_content(text, cte="quoted-printable")
    with smtplib.SMTP(
        *parse_address(settings.smtp), local_hostname=socket.gethostname(), timeout=settings.timeout
    ) as server:
        if settings.starttls or settings.smtp_user:  # a password never travels in clear
            _start_tls(server)
        if settings.smtp_user and settings.smtp_password_file:
            _log_in(server, settings.smtp_user, Path(settings.smtp_password_file))
        server.send_message(message)
    return f"mailed to {recipient}"


def _start_tls(server: smtplib.SMTP) -> None:
    try:
        server.starttls(context=ssl.create_default_context())
    except smtplib.SMTPNotSupportedError:
        raise ValueError(
            "the server does not offer STARTTLS, so nothing was sent. Set notify.smtp to one that does (often port "
            "587), or remove notify.starttls and notify.smtp_user to send without encryption and without a login"
        ) from None


def _log_in(server: smtplib.SMTP, user: str, password_file: Path) -> None:
    """The errors are worded here, since those of the codecs and the server can quote the password."""
    password = webencodings.decode(password_file.read_bytes(), "utf-8")[0].strip()
    if not (user + password).isascii():
        raise ValueError(f"notify.smtp_user and the password in {password_file} must be ASCII; choose ones that are")
    try:
        server.login(user, password)
    except smtplib.SMTPResponseException as error:
        raise ValueError(
            f"the server refused the login with code {error.smtp_code}. Check notify.smtp_user and {password_file}"
        ) from None
    except smtplib.SMTPException:
        raise ValueError(
            "the server did not complete a login. Check that it offers AUTH PLAIN, LOGIN or CRAM-MD5, "
            "or remove notify.smtp_user"
        ) from None


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    """Following one would turn the POST into a GET, and lose the digest while reporting success."""

    def redirect_request(self, *_: object, **__: object) -> None:
        return None


def _inert(text: str) -> str:
    """Chat servers share no way of escaping, but none sees a mention or a link across an invisible space."""
    return _CHAT_MARKUP.sub("\\g<0>\N{ZERO WIDTH SPACE}", text)


def _post(settings: Notify, owner: str | None, paragraphs: Sequence[str], notices: Sequence[Order]) -> str:
    assert settings.webhook
    findings = [
        {
            "rule": order.rule,
            "job": order.job and str(order.job),
            "machine": order.machine,
            "summary": _inert(order.summary),
            "next_action": order.next_action,
            "next_after_seconds": order.next_after if order.next_action else None,
        }
        for order in notices[:MAX_LISTED]
    ]
    # Not wrapped, since users' text at the start of a line could make a heading or a quotation.
    text = html.escape(_inert("\n\n".join(paragraphs)), quote=False)
    body = {
        "text": text,
        "owner": owner,
        "access_point": socket.gethostname(),
        "count": len(notices),
        "findings": findings,
    }
    request = urllib.request.Request(settings.webhook, json.dumps(body).encode(), {"Content-Type": "application/json"})
    with urllib.request.build_opener(_NoRedirects).open(request, timeout=settings.timeout):
        return "posted to the webhook"
