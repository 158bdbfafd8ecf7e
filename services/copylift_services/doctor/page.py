"""What a product page tells the script."""

from dataclasses import dataclass
from urllib.parse import quote, urljoin, urlsplit

from selectolax.lexbor import LexborHTMLParser

from copylift_services.doctor.calls import BrokenLinkError, call

_URL_LETTERS = "%/:?&=#+,;@[]"
_DESCRIPTION = (
    "[data-copylift]:not([data-copylift=''])"
    ":not([data-copylift-field=short_title]):not([data-copylift-field=artwork])"
)


@dataclass(frozen=True)
class Page:
    service: str
    key: str
    origin: str | None = None
    product_id: str | None = None


def read_page(url: str) -> Page:
    answer = call(quote(url, _URL_LETTERS))
    if answer.status != 200:
        raise BrokenLinkError(f"{url} answered {answer.status}. Give a product page that needs no password.")
    document = LexborHTMLParser(answer.body)
    tag = document.css_first("script[data-key][src*=copylift], script[data-key^=cl_]")
    if tag is None:
        raise BrokenLinkError("The page has no copylift script tag with a data-key. Add it to the <head>.")
    key, source = tag.attributes["data-key"] or "", urljoin(answer.url, tag.attributes.get("src") or "")
    if key.startswith("cl_secret"):
        raise BrokenLinkError(
            "The page shows a secret key to everybody. Revoke it now, and use a public one."
        )
    marked = document.css_first(_DESCRIPTION)
    if marked is None:
        raise BrokenLinkError(
            'No element of the page names its product. Add data-copylift="ID" to the description.'
        )
    service = urljoin(answer.url, tag.attributes.get("data-url") or urljoin(source, "."))
    place = urlsplit(answer.url)
    for address in (source, service):
        if urlsplit(address).scheme not in ("https", place.scheme):
            raise BrokenLinkError(f"A browser will not call {address} from this page. Use an https address.")
    if tag.attributes.get("src") and b"data-copylift" not in call(source).body:
        raise BrokenLinkError(f"{source} is not the copylift script. Check the tag's src.")
    return Page(
        service.rstrip("/"), key, f"{place.scheme}://{place.netloc}", marked.attributes["data-copylift"]
    )
