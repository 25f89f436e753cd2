import httpx
from running import TOKEN

FOREIGN_HEADERS = [
    {"Host": "other.example"},
    {"Origin": "http://other.example"},
    {"Origin": "null"},
    {"Origin": "http://127.0.0.1:1"},
    {"Sec-Fetch-Site": "cross-site"},
]


def test_unauthenticated_cross_origin_and_oversized_requests_are_rejected(make_replay_service):
    with make_replay_service(token=TOKEN) as service, httpx.Client(base_url=service.url, trust_env=False) as client:
        (cookie_name,) = service.http.post("/api/session", json={"token": TOKEN}).cookies
        invalid_credentials = {"Authorization": "Bearer wrong", "Cookie": f"{cookie_name}=0"}
        for path in ("/health", "/api/events", "/api/picture.jpg", "/api/site", "/openapi.json"):
            assert client.get(path).status_code == 401
            assert client.get(path, headers=invalid_credentials).status_code == 401
        for headers in FOREIGN_HEADERS:
            assert service.http.post("/api/occupancy/reset", json={}, headers=headers).status_code == 403

        chunks = [b" " * 100_000] * 3
        for body in (iter(chunks), b"".join(chunks)):  # Without and with Content-Length.
            response = client.post("/api/session", content=body)
            assert response.status_code == 413
            assert response.headers["X-Content-Type-Options"] == "nosniff"

        assert "HttpOnly" in client.post("/api/session", json={"token": TOKEN}).headers["set-cookie"]
        assert client.get("/api/events").status_code == 200
