"""Made-up attachments, in base64."""

import base64
import io
import struct
import wave

from pypdf import PdfWriter


def encoded(data):
    return base64.b64encode(data).decode()


def png(width, height, padding=0):
    header = struct.pack(">I4sII5B", 13, b"IHDR", width, height, 8, 2, 0, 0, 0)
    return encoded(b"\x89PNG\r\n\x1a\n" + header + bytes(16 + padding))


def pdf(pages, padding=0):
    writer, file = PdfWriter(), io.BytesIO()
    for _ in range(pages):
        writer.add_blank_page(612, 792)
    writer.add_attachment("padding", bytes(padding))
    writer.write(file)
    return encoded(file.getvalue())


def wav(seconds, rate):
    file = io.BytesIO()
    with wave.open(file, "wb") as sound:
        sound.setparams((1, 2, rate, 0, "NONE", ""))
        sound.writeframes(bytes(2 * rate * seconds))
    return encoded(file.getvalue())
