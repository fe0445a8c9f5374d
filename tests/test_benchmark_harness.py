from benchmarks import harness


def test_an_area_rewrites_its_own_section_only(tmp_path, monkeypatch):
    page = tmp_path / "performance.md"
    page.write_text("# Performance\n")
    monkeypatch.setattr(harness, "PAGE", page)
    for area, text in [("a", "stale"), ("b", "kept"), ("a", "fresh")]:
        harness.publish(area, area.upper(), harness.table(["x"], [[text]]))
    text = page.read_text(encoding="utf-8")
    assert "stale" not in text
    assert text.index("# Performance") < text.index("| fresh |") < text.index("| kept |")


def test_figures_have_three_digits_and_a_unit():
    times = [harness.duration(x) for x in (2.46e-8, 1.234e-3, 1234)]
    assert times == ["24.6 ns", "1.23 ms", "1,234 s"]
