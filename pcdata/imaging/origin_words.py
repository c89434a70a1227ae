"""The words in a simulated picture's header, where editors keep them. Never change them."""

import struct
import zlib

WORDS = b"pcdata origin: simulated"
_XMP = (
    b'<x:xmpmeta xmlns:x="adobe:ns:meta/">'
    b'<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
    b'<rdf:Description rdf:about="" xmlns:dc="http://purl.org/dc/elements/1.1/" dc:source="%s"/>'
    b"</rdf:RDF></x:xmpmeta>" % WORDS
)
_PNG_HEADER_BYTES = 33


def png_with_words(png: bytes) -> bytes:
    chunks = b"tEXtComment\0" + WORDS, b"iTXtXML:com.adobe.xmp\0\0\0\0\0" + _XMP
    added = (struct.pack(f">I{len(c)}sI", len(c) - 4, c, zlib.crc32(c)) for c in chunks)
    return b"".join([png[:_PNG_HEADER_BYTES], *added, png[_PNG_HEADER_BYTES:]])


def jpeg_with_words(jpeg: bytes) -> bytes:
    segments = {0xFFE1: b"http://ns.adobe.com/xap/1.0/\0" + _XMP, 0xFFFE: WORDS}
    added = (struct.pack(">HH", marker, len(body) + 2) + body for marker, body in segments.items())
    after_jfif = 4 + int.from_bytes(jpeg[4:6])
    return b"".join([jpeg[:after_jfif], *added, jpeg[after_jfif:]])
