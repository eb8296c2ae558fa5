"""Skill packages for tests."""

import io
import zipfile


def manifest(name="disk-triage", description="Finds what fills a disk.", instructions="Look at the logs."):
    return f"---\nname: {name}\ndescription: {description}\n---\n{instructions}\n"


def zipped(files, method=zipfile.ZIP_DEFLATED):
    """`files` maps a name or a ZipInfo to text or bytes."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", method) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def add_skill(name="disk-triage", version="1.0", files=None, **front):
    from workflows.resources.skills.verbs import upload_skill

    return upload_skill(None, version, zipped({"SKILL.md": manifest(name, **front), **(files or {})}))
