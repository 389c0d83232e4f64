"""Draws the leads as bars, on a logarithmic scale that starts from a tie."""

import math
from xml.sax.saxutils import escape

ROW, LEFT, TIE, OCTAVE, TOP = 22, 130, 200, 110, 34
AHEAD, BEHIND = "#2a7ab0", "#c8553d"


def position(lead):
    return round(TIE + OCTAVE * math.log2(lead), 1)


def text(x, y, content, anchor):
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}">{escape(content)}</text>'


def bar(row, name, lead):
    y, (start, end) = TOP + row * ROW, sorted([TIE, position(lead)])
    colour = AHEAD if lead >= 1 else BEHIND
    return [
        text(LEFT, y + 13, name, "end"),
        f'<rect x="{start}" y="{y}" width="{end - start:.1f}" height="{ROW - 6}" fill="{colour}"/>',
        text(end + 5, y + 13, f"{lead:.2f}", "start"),
    ]


def draw(leads):
    """SVG, for leads by name."""
    bottom, octaves = TOP + len(leads) * ROW, math.ceil(math.log2(max(2, *leads.values())))
    width, parts = position(2**octaves) + 50, [text(TIE, 20, "The fastest peer's time over piragua's", "start")]
    for lead in (2**octave for octave in range(octaves + 1)):
        parts.append(f'<path d="M{position(lead)} {TOP - 4}V{bottom}" stroke="{"#444" if lead == 1 else "#ddd"}"/>')
        parts.append(text(position(lead), bottom + 15, f"{lead}x", "middle"))
    parts += [part for row, entry in enumerate(leads.items()) for part in bar(row, *entry)]
    size = f'width="{width}" height="{bottom + 24}"'
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13">'
    return "\n".join([opening, f'<rect {size} fill="white"/>', *parts, "</svg>", ""])
