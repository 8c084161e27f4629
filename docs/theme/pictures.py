"""Give a phone the narrow version of a picture, where there is one, so that labels stay legible."""

import re
from pathlib import Path

PICTURE = re.compile(r'<p>(<img [^>]*src="([^"]+)(\.\w+)"[^>]*>)</p>')


def on_page_content(content, page, **_):
    def framed(picture):
        tag, stem, suffix = picture.groups()
        narrow = f"{stem}-narrow{suffix}"
        if (Path(page.file.abs_src_path).parent / narrow).exists():
            tag = (
                f'<picture><source media="(max-width: 600px)" srcset="{narrow} 2x">{tag}</picture>'
            )
        return f'<p class="picture">{tag}</p>'

    return PICTURE.sub(framed, content)
