"""What Volcano's init job and webhook do about certificates. Arguments: the function, the release and its namespace."""

import base64
import json
import os
import signal
import ssl
import sys
import time
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import HTTPSHandler, ProxyHandler, Request, build_opener

ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
CERTIFICATES = Path("/admission.local.config/certificates")
SECRET = "volcano-admission-secret"


def call(method, path, body=None):
    url = "https://{KUBERNETES_SERVICE_HOST}:{KUBERNETES_SERVICE_PORT}".format(**os.environ) + path
    form = "application/merge-patch+json" if method == "PATCH" else "application/json"
    headers = {"Authorization": f"Bearer {(ACCOUNT / 'token').read_text()}", "Content-Type": form}
    opener = build_opener(ProxyHandler({}), HTTPSHandler(context=ssl.create_default_context(cafile=ACCOUNT / "ca.crt")))
    return json.load(opener.open(Request(url, body and json.dumps(body).encode(), headers, method=method)))


def make_secret(release, namespace):
    """A new CA at every run, whose key is thrown away."""
    from pumice_admission.certificates import issue_serving, make_authority

    authority = make_authority("stand-in")
    serving = issue_serving(authority, [f"{release}-admission-service.{namespace}.svc"])
    files = {"ca.crt": authority.certificate, "tls.crt": serving.certificate, "tls.key": serving.key}
    secret = {"metadata": {"name": SECRET}, "stringData": {name: text.decode() for name, text in files.items()}}
    secrets = f"/api/v1/namespaces/{namespace}/secrets"
    try:
        call("POST", secrets, secret)
    except HTTPError:
        call("PATCH", f"{secrets}/{SECRET}", secret)


def overwrite_bundle(hook):
    kind = "mutating" if hook.endswith("mutate") else "validating"
    path = f"/apis/admissionregistration.k8s.io/v1/{kind}webhookconfigurations/volcano-admission-service-{hook}"
    bundle = base64.b64encode((CERTIFICATES / "ca.crt").read_bytes()).decode()
    while True:
        try:
            configuration = call("GET", path)
            configuration["webhooks"][0]["clientConfig"]["caBundle"] = bundle
            return call("PUT", path, configuration)
        except HTTPError:
            time.sleep(0.2)


class AdmitAll(BaseHTTPRequestHandler):
    def do_POST(self):
        review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        review["response"] = {"uid": review.pop("request")["uid"], "allowed": True, "warnings": ["stand-in"]}
        answer = json.dumps(review).encode()
        self.send_response(HTTPStatus.OK)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(answer)))
        self.end_headers()
        self.wfile.write(answer)


def serve(_release, _namespace, *hooks):
    """It reads its certificates and writes the bundles once, as it starts."""
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    for hook in hooks:
        overwrite_bundle(hook)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(CERTIFICATES / "tls.crt", CERTIFICATES / "tls.key")
    server = ThreadingHTTPServer((os.environ["PUMICE_LISTEN_HOST"], 8443), AdmitAll)
    server.socket = tls.wrap_socket(server.socket, server_side=True)
    server.serve_forever()


if __name__ == "__main__":
    {"make_secret": make_secret, "serve": serve}[sys.argv[1]](*sys.argv[2:])
