from prometheus_client.parser import text_string_to_metric_families

from dicom_node.jobs import DeliveryState


def samples(text):
    return {
        (sample.name.removeprefix("lusnode_"), *sample.labels.values()): sample.value
        for family in text_string_to_metric_families(text)
        for sample in family.samples
    }


def test_metrics_count_the_jobs_and_name_no_patient(make_site):
    site = make_site(destinations=[{"name": name, "folder": name} for name in ("pacs", "cloud")])
    delivered, refused, _waiting = (site.receive(PatientName="Private^Person") for _ in range(3))
    site.analyse(delivered)
    site.settle(delivered, DeliveryState.DELIVERED)
    site.set_aside(refused, "the analysis died")
    site.settle(refused, DeliveryState.REFUSED, "status A900")
    site.cut_off("cloud", "connection refused")

    text = site.client().get("/metrics").text
    metrics = samples(text)
    assert [metrics["jobs", state] for state in ("queued", "running", "done")] == [1, 0, 1]
    assert metrics["results", "analysed"] == metrics["jobs_needing_attention",] == 1
    assert {metrics["deliveries", "pacs", s] for s in ("waiting", "refused", "delivered")} == {1}
    assert (metrics["destination_up", "pacs"], metrics["destination_up", "cloud"]) == (1, 0)
    assert metrics["oldest_waiting_seconds", "cloud"] > 0
    assert "Private" not in text


def test_a_bad_edit_shows_in_the_metrics_and_the_console(site):
    assert samples(site.client().get("/metrics").text)["settings_applied",] == 1
    site.file.path.write_text("prot: 104")
    site.file.reload()
    assert samples(site.client().get("/metrics").text)["settings_applied",] == 0
    assert "line 1: prot: unknown key" in site.admin.get("/").text


def test_health_follows_the_node_and_not_its_destinations(site):
    site.receive()
    site.cut_off("pacs", "connection refused")
    assert site.client().get("/healthz").status_code == 200
    site.healthy = False
    assert site.client().get("/healthz").status_code == 503
