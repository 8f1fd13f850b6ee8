"""The webhook's certificate, where it does not make its own."""


def mounted_secret(rendered):
    """The Secret from which all three files come."""
    options = rendered.options("admission")
    (volume,) = (each for each in rendered.pod("admission")["volumes"] if "secret" in each)
    (mount,) = (each for each in rendered.container("admission")["volumeMounts"] if each["name"] == volume["name"])
    files = [options.tls_cert_file, options.tls_private_key_file, options.ca_cert_file]

    assert files == [f"{mount['mountPath']}/{name}" for name in ("tls.crt", "tls.key", "ca.crt")]
    assert not options.certificate_secret
    assert not options.healthz_tls, "the probes speak plain HTTP"
    assert "volcano-admission" not in rendered.named("Role"), "it needs no right to any Secret"
    return volume["secret"]["secretName"]


def test_a_given_secret(render):
    rendered = render(certificates={"existingSecret": "mine"})

    assert mounted_secret(rendered) == "mine"
    assert rendered.named("Certificate", "Issuer") == {}


def test_cert_manager_with_a_ca_of_the_charts(render):
    rendered = render("--set=certificates.certManager.enabled=true")
    issuers = {name: issuer["spec"] for name, issuer in rendered.named("Issuer").items()}
    by_secret = {each["spec"]["secretName"]: each["spec"] for each in rendered.named("Certificate").values()}
    serving = by_secret[mounted_secret(rendered)]
    authority = by_secret[issuers[serving["issuerRef"]["name"]]["ca"]["secretName"]]

    assert serving["dnsNames"] == ["volcano-admission-service.volcano-system.svc"]
    assert authority["isCA"] is True
    assert issuers[authority["issuerRef"]["name"]] == {"selfSigned": {}}


def test_cert_manager_with_a_given_issuer(render):
    issuer = {"kind": "ClusterIssuer", "name": "company"}
    rendered = render(certificates={"certManager": {"enabled": True, "issuerRef": issuer}})
    (certificate,) = rendered.named("Certificate", "Issuer").values()

    assert (certificate["spec"]["issuerRef"], certificate["spec"]["secretName"]) == (issuer, mounted_secret(rendered))
