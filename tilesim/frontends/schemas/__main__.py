from tilesim.frontends.schemas import PUBLISHED
from tilesim.frontends.schemas.documents import text_of

for kind, path in PUBLISHED.items():
    path.write_text(text_of(kind), "utf-8")
