"""Records that a person has looked at a suspect result, and found it right."""

from dataclasses import replace
from datetime import date
from pathlib import Path

from monai_hrnet.alignment import Quality
from monai_hrnet.alignment.quality import Acceptance
from monai_hrnet.io.atomic import atomic_file
from monai_hrnet.io.write import write_json
from monai_hrnet.report.result_page import with_verdict
from monai_hrnet.results.folder import REPORT, check_unedited
from monai_hrnet.results.record import QUALITY, note_written, read_quality, read_record


def accept_result(folder: Path, note: str = "") -> Quality:
    """The reasons for doubt stay on record. A good result is left as it is."""
    record = read_record(folder)
    check_unedited(folder, record)
    quality = read_quality(folder, record)
    if not quality.reasons:
        return quality
    earlier_note = quality.accepted.note if quality.accepted else ""
    quality = replace(quality, accepted=Acceptance(date.today().isoformat(), note or earlier_note))
    if (folder / REPORT).is_file():
        page = with_verdict((folder / REPORT).read_text(encoding="utf-8"), quality)
        with atomic_file(folder / REPORT) as partial:
            partial.write_text(page, encoding="utf-8")
    write_json(folder / QUALITY, quality.to_json())
    note_written(folder, [QUALITY, REPORT])
    return quality
