# SPDX-License-Identifier: BSD-3-Clause
"""Reading the configuration of nginx and OpenSSL, through a live process's view of the files."""

import os
import subprocess
from contextlib import contextmanager

import pytest
from bifrost_guest.facts.nginx import Upstream, read_configuration
from bifrost_guest.facts.openssl import file_with_ktls
from bifrost_guest.facts.processes import Process
from hypothesis import given, settings, strategies

KTLS = "proxy_ssl_conf_command Options KTLS;"
PASS = "proxy_pass https://app;"


@contextmanager
def process(*words, **variables):
    argv = ["sh", "-c", "echo; read line", *words]
    with subprocess.Popen(argv, stdin=-1, stdout=-1, env=variables) as child:
        child.stdout.readline()
        yield Process(child.pid, "nginx")


def configuration(directory, text):
    (directory / "nginx.conf").write_text(text)
    with process("-p", directory, "-c", "nginx.conf") as master:
        return read_configuration(master)


@pytest.mark.parametrize(
    ("http", "location", "ktls"),
    [
        ("", PASS, [False]),
        (KTLS, PASS, [True]),
        (f"# {KTLS}\n", PASS, [False]),
        ("ssl_conf_command Options KTLS;", PASS, [False]),
        (KTLS, f"proxy_ssl_conf_command Options -SessionTicket; {PASS}", [False]),
        ("", f"{PASS} proxy_ssl_conf_command Options 'Bugs, ktls';", [True]),
        ("proxy_ssl_conf_command Options -KTLS;", PASS, [False]),
        (KTLS, f'return 200 "}} #"; set $a ${{b}}c#d; if ($a) {{ {PASS} }}', [True]),
        ("", "proxy_pass http://app;", []),
        ("", "proxy_pass https://127.0.0.1:8443/x;", []),
        ("upstream app { server unix:/a; server [::1]:1; }", PASS, []),
        ("upstream app { server localhost; server b weight=2; }", PASS, [False]),
    ],
)
def test_an_upstream(tmp_path, http, location, ktls):
    text = f"http {{ server {{ location / {{ {location} }} }} {http} }}"
    assert [each.ktls for each in configuration(tmp_path, text).upstreams] == ktls


def test_includes_and_ports(tmp_path):
    (tmp_path / "sites").mkdir()
    (tmp_path / "sites/a").write_text("server { listen 80; listen [::]:443 ssl; include pass; }")
    (tmp_path / "sites/b").write_text("server { listen 10.0.0.1:8443 default_server ssl; }")
    (tmp_path / "pass").write_text(f"location / {{ {PASS} }}")
    os.mkfifo(tmp_path / "sites/pipe")
    text = f"stream {{ server {{ listen 993 ssl; }} }} http {{ include {tmp_path}/sites/*; }}"
    upstream = Upstream("proxy", "https://app", ktls=False)
    assert configuration(tmp_path, text) == ({443, 8443}, [upstream])


def test_a_file_that_includes_itself(tmp_path):
    assert configuration(tmp_path, "include nginx.conf;") is None


WORDS = "http upstream server listen ssl include proxy_pass https://a { } ; ' \" # \\ \0 \n [ *"


@settings(database=None, derandomize=True, deadline=None)
@given(strategies.lists(strategies.sampled_from(WORDS.split(" ")), max_size=30))
def test_any_file_can_be_read(tmp_path_factory, words):
    found = configuration(tmp_path_factory.mktemp("nginx"), "http { " + " ".join(words))
    assert found.tls_ports <= {80}


@pytest.mark.parametrize(
    ("line", "on"),
    [
        ("Options = KTLS", True),
        ("a.Options=Bugs, KTLS # Bifrost", True),
        ("Options = -KTLS", False),
        ("Options = Bugs # KTLS", False),
        ("# Options = KTLS", False),
    ],
)
def test_openssls_option_in_an_included_directory(tmp_path, line, on):
    (tmp_path / "main").write_text(f".include {tmp_path}/main\n.include = {tmp_path}\n")
    (tmp_path / "part.cnf").write_text(f"[section]\n{line}\n")
    with process(OPENSSL_CONF=tmp_path / "main") as server:
        assert file_with_ktls(server) == (str(tmp_path / "part.cnf") if on else None)
