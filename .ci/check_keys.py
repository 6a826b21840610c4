"""Gives the relay keys and certificates that OpenSSL makes. It takes those that
docs/security.md lists, and says of each other why it cannot be used."""

import argparse
import subprocess
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

from processes import DEADLINE_SECONDS, CheckError, require

# Each case starts from a good P-256 pair, in the files `key` and `crt`.
FUNCTIONS = """
sign() { openssl req -x509 -days 2 -subj /CN=relay -key key -out crt "$@"; }
new() { openssl genpkey -out key -algorithm "$@" && sign; }
curve() { new EC -pkeyopt ec_paramgen_curve:$1; }
rsa() { new RSA -pkeyopt rsa_keygen_bits:$1; }
rewrite() { openssl "$@" -in key -out next && mv next key; }
curve P-256
"""
MEND = "openssl ec -param_enc named_curve -conv_form uncompressed"
TAKEN = [
    "rewrite ec",
    "curve P-384",
    "new ED25519",
    "rsa 2048",
    "rsa 3072; rewrite rsa -traditional",
    "cat crt >> key; cp key crt",
    *(
        f"rewrite ec {flaw}; rewrite {MEND.removeprefix('openssl ')}"
        for flaw in ("-no_public", "-param_enc explicit", "-conv_form compressed")
    ),
]
REFUSED = {
    "curve P-521": "is ECDSA on P-521; a key must be RSA of",
    "curve secp256k1": "of another kind",
    "new ED448": "is Ed448",
    "rsa 1024": "its size",
    "rewrite ec -param_enc explicit; sign": "explicit parameters",
    "rewrite ec -param_enc explicit": MEND,
    "rewrite ec -no_public": MEND,
    "rewrite pkey -aes128 -passout pass:word": "is encrypted",
    "rewrite ec -aes128 -passout pass:word": "is encrypted",
    "rewrite pkey -pubout": "no private key",
    "cp key crt": "no certificate",
    "sign -addext 1.2.3.4=critical,ASN1:NULL": "unknown critical extension",
    # Later releases of OpenSSL make version 1 only when asked.
    "sign -x509v1 || openssl req -new -subj /CN=relay -key key"
    " | openssl x509 -req -key key -out crt": "not X.509 version 3",
}
USES = [
    "--tls-cert-file crt --tls-key-file key",
    "--nats-cert-file crt --nats-key-file key --nats 127.0.0.1:1",
]


def run(*command: str | Path) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        command, capture_output=True, text=True, timeout=DEADLINE_SECONDS, check=False
    )


def check(viewcast: Path) -> None:
    Path("token.key").write_text("k" * 32)
    serve = ["serve", "--check", "--token-key-file", "token.key"]
    for script, cause in (dict.fromkeys(TAKEN, "") | REFUSED).items():
        made = run("bash", "-euc", FUNCTIONS + script)
        require(made.returncode == 0, f"{script}: {made.stderr}")
        secret = max(Path("key").read_text().splitlines(), key=len)
        for flags in USES:
            done = run(viewcast, *serve, *flags.split())
            is_right = done.returncode == int(bool(cause)) and cause in done.stderr
            require(is_right and secret not in done.stderr, f"{script}: {done}")
    print(f"OpenSSL: {len(TAKEN)} pairs were taken, and {len(REFUSED)} refused by name")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("viewcast", type=Path, help="the binary")
    binary = parser.parse_args().viewcast.resolve()
    try:
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            check(binary)
    except CheckError as error:
        sys.exit(f"FAILED: {error}")
