"""What connections to all types of server share: patience, trust, and words for what failed."""

import socket
import ssl

from dueline import Failure, Server

#: The longest wait for a connection, a greeting or any one answer.
ANSWER_SECONDS = 20.0


def tls_context(certificate: str) -> ssl.SSLContext:
    """Trusts the given certificate alone, or else the system's authorities."""
    context = ssl.create_default_context(cadata=certificate or None)
    # The given one may be the server's own, and not its authority's.
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    return context


def unreachable(server: Server, error: BaseException) -> Failure:
    return Failure(
        f"The connection to {server.name} ({server.host}:{server.port}) failed: {_cause(error)}."
    )


def _cause(error: BaseException) -> str:
    # Libraries wrap the socket's error in one of their own.
    if isinstance(error, TimeoutError) or isinstance(error.__context__, TimeoutError):
        return "it did not answer in time"
    match error:
        case socket.gaierror():
            return "the host name is not known"
        case ssl.SSLCertVerificationError():
            return f"its certificate is not trusted ({error.verify_message.rstrip('.')})"
        case ssl.SSLError():
            return f"TLS could not be agreed ({error.reason})"
        case EOFError():
            return "it closed the connection"
        case OSError() if error.strerror:
            return error.strerror.lower()
    return str(error).rstrip(".") or type(error).__name__
