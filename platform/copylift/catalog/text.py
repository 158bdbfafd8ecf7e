"""Descriptions between the shop's HTML and the plain text that the models read."""

import html
import re
import unicodedata

from selectolax.lexbor import LexborHTMLParser

MOST_TAGS = 20_000  # parsing takes time by the square of the nesting

_BLOCKS = (
    "p,div,br,hr,li,ul,ol,dl,dt,dd,tr,table,caption,h1,h2,h3,h4,h5,h6,blockquote,pre,section,article,"
    "header,footer,figure,figcaption,details,summary,center"
)
_IN_WORDS = "a,b,i,u,em,strong,span,font,small,sub,sup"
_INLINE = f"{_IN_WORDS},img,meta,script,style,iframe,td,th,html,body"
_BLOCK_NAMES = frozenset(_BLOCKS.split(","))
_UNSEEN = ["script", "style", "template", "noscript", "iframe", "svg", "title"]

_BLOCK_TAG = re.compile(rf"</?(?:{_BLOCKS.replace(',', '|')})[\s/>]", re.IGNORECASE)
_TAG = rf"/?(?:{f'{_BLOCKS},{_INLINE}'.replace(',', '|')})(?:\s*/?>|\s+[\w-]+=)"
_MARKUP = re.compile(rf"<(?:{_TAG}|!--)|&(?:[a-z]{{2,8}}[0-9]{{0,2}}|#[0-9]+|#x[0-9a-f]+);", re.IGNORECASE)
_ESCAPED_TAG = re.compile(rf"&lt;/?(?:{_BLOCKS.replace(',', '|')})\s*/?&gt;", re.IGNORECASE)
_INVISIBLE = re.compile(r"\x1b\[[0-9;]*m|[\x00-\x08\x0e-\x1f\x7f-\x84\x86-\x9f\u200b\ufeff\ufffe\uffff]")
_LINK = re.compile(
    r"(?:https?:|www\.)\S*|\S*@\S+|\S+\.(?:com|net|org|shop|store|cn|co|de|in)\b\S*", re.IGNORECASE
)
_EMOJI = re.compile("[\U0001f000-\U0001faff\u2600-\u27bf\u2b00-\u2bff\ufe0f\u200d]")

# Shops run `[shortcodes]` and `{{directives}}`, and their importers take a backslash for an escape.
_ACTIVE = str.maketrans({letter: f"&#{ord(letter)};" for letter in "[]{}\\"})


def tidy(text: str) -> str:
    """One spelling of a text: composed accents, single spaces, no blank lines, nothing invisible."""
    if not text.isprintable():
        lines = (" ".join(line.split()) for line in _INVISIBLE.sub("", text).splitlines())
        text = "\n".join(filter(None, lines))
    elif "  " in text:
        text = " ".join(text.split())
    return unicodedata.normalize("NFC", text.strip())


def one_line(text: str) -> str:
    return tidy(text).replace("\n", " ")


def without_links_and_emoji(text: str) -> str:
    return _EMOJI.sub("", _LINK.sub("", text))


def is_html(text: str) -> bool:
    return ("<" in text or "&" in text) and _MARKUP.search(text) is not None


def gap_at(tag: str) -> str:
    """What parts an element's text from its neighbours'."""
    return "\n" if tag in _BLOCK_NAMES else "" if tag in _IN_WORDS.split(",") else " "


def html_to_text(markup: str, *, keep_newlines: bool = False) -> str:
    """What a visitor reads, with a line for each block."""
    if "<" not in markup and "&" not in markup:
        return tidy(markup)
    if not keep_newlines and _BLOCK_TAG.search(markup):
        markup = markup.replace("\r", " ").replace("\n", " ")
    page = LexborHTMLParser(f"<body>{markup}")
    page.strip_tags(_UNSEEN, recursive=True)
    for node in page.css(f"{_BLOCKS},td,th"):
        gap = gap_at(node.tag or "")
        node.insert_before(gap)
        node.insert_after(gap)
    return tidy(page.body.text() if page.body else "")


def any_to_text(cell: str) -> str:
    """For a cell that may hold plain text, HTML, or HTML that was escaped once more."""
    if not is_html(cell):
        return tidy(cell)
    if "<" not in cell and _ESCAPED_TAG.search(cell) and cell.count("&lt;") <= MOST_TAGS:
        cell = html.unescape(cell)
    return html_to_text(cell)


def text_to_html(text: str) -> str:
    """Paragraphs in which nothing is active. Since they begin with a tag, no spreadsheet runs them."""
    lines = html.escape(tidy(text), quote=False).translate(_ACTIVE).split("\n")
    return "".join(f"<p>{line}</p>" for line in lines)
