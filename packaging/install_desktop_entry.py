"""Put GMM Studio in this user's application menu, and let it open .gmm files.

python3 packaging/install_desktop_entry.py [PROGRAM]
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).parent


def exec_argument(path: Path) -> str:
    """Quoted for an Exec line, which is unescaped twice: as a string, then as a command."""
    quoted = re.sub(r'["`$\\]', r"\\\g<0>", str(path))
    return '"' + quoted.replace("\\", "\\\\").replace("%", "%%") + '"'


def main() -> None:
    wanted = sys.argv[1] if len(sys.argv) > 1 else "gmmstudio"
    program = shutil.which(wanted)
    if program is None:
        sys.exit(f"{wanted} is not a program. Give the path of the gmmstudio command.")
    data = Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local" / "share")
    entry = (HERE / "gmmstudio.desktop").read_text(encoding="utf-8")
    entry = entry.replace("Exec=gmmstudio", f"Exec={exec_argument(Path(program).absolute())}")
    icon = HERE.parent / "resources" / "icons" / "gmmstudio.svg"
    files = {
        "applications/gmmstudio.desktop": entry.encode(),
        "mime/packages/gmmstudio.xml": (HERE / "gmmstudio-mime.xml").read_bytes(),
        "icons/hicolor/scalable/apps/gmmstudio.svg": icon.read_bytes(),
    }
    for name, content in files.items():
        (data / name).parent.mkdir(parents=True, exist_ok=True)
        (data / name).write_bytes(content)
        print(f"Wrote {data / name}")
    for tool, part in [
        ("update-mime-database", "mime"),
        ("update-desktop-database", "applications"),
    ]:
        if shutil.which(tool):
            subprocess.run([tool, data / part], check=True)
        else:
            print(f"{tool} is missing, so .gmm files may not open by a double click.")


if __name__ == "__main__":
    main()
