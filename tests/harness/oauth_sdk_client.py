"""The official Python client, given only a URL. It prints what oauth_sdk_client.mjs prints."""

import asyncio
import json
import sys

import httpx2
from mcp import Client
from mcp.client.oauth import BrowserAuth
from mcp.client.streamable_http import streamable_http_client


async def show(address):
    print(json.dumps({"open": address}), flush=True)


async def main():
    http = httpx2.AsyncClient(auth=BrowserAuth("Python SDK", open_url=show), timeout=60)
    async with http, Client(streamable_http_client(sys.argv[-1], http_client=http)) as client:
        for name in ("look", "write"):
            result = await client.call_tool(name, {})
            print(json.dumps({"result": result.model_dump(mode="json", by_alias=True)}), flush=True)


asyncio.run(main())
