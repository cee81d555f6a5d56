"""Logging in over SSH with a key, a password or both, in the order that the server wants."""

import io
from collections.abc import Callable

import paramiko
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from django.core.exceptions import ValidationError

from dueline import Failure, Server
from servers.keys import load_private_key


def log_in(transport: paramiko.Transport, server: Server) -> None:
    key = _private_key(server) if server.private_key else None
    tried, wanted = [], []
    if key:
        tried.append("key")
        wanted = _try(lambda: transport.auth_publickey(server.user, key))
    if server.password and not transport.is_authenticated():
        tried.append("password")
        wanted = _try(lambda: transport.auth_password(server.user, server.password))
        # A server that wants the password first refused the key without checking it, so offer the
        # key again.
        if key and "publickey" in wanted:
            wanted = _try(lambda: transport.auth_publickey(server.user, key))
    if transport.is_authenticated():
        return
    if not transport.is_active():
        # paramiko reports this as it does a wrong key or password.
        raise Failure(f"The connection to {server.name} was closed as {server.user} logged in.")
    refusal = f"{server.name} refused the login of {server.user} with the {' and '.join(tried)}."
    if wanted:
        refusal += f" It asks for: {', '.join(wanted)}."
    elif isinstance(key, paramiko.RSAKey):
        refusal += " If it knows RSA only as ssh-rsa (SHA-1), use an ECDSA or Ed25519 key."
    raise Failure(refusal)


def _try(method: Callable[[], list[str]]) -> list[str]:
    """Try one method. Returns the methods that the server wants next or instead.

    The list is empty if the credentials were wrong, or if the login is complete.
    """
    try:
        return method()
    except paramiko.BadAuthenticationType as error:
        return error.allowed_types
    except paramiko.AuthenticationException:
        return []


def _private_key(server: Server) -> paramiko.PKey:
    try:
        key = load_private_key(server.private_key, server.passphrase)
    except ValidationError as error:
        raise Failure(f"The private key of {server.name}: {error.messages[0]}") from None
    if isinstance(key, rsa.RSAPrivateKey):
        return paramiko.RSAKey(key=key)
    if isinstance(key, ec.EllipticCurvePrivateKey):
        return paramiko.ECDSAKey(vals=(key, key.public_key()))
    text = key.private_bytes(
        serialization.Encoding.PEM,
        serialization.PrivateFormat.OpenSSH,
        serialization.NoEncryption(),
    )
    return paramiko.Ed25519Key(file_obj=io.StringIO(text.decode()))
