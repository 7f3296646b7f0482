"""Uses the MCP server through the official client: mcp_client.py BINARY STORE."""

import asyncio
import json
import re
import sys

from mcp import ClientSession, StdioServerParameters
from mcp.client.stdio import stdio_client

ORIGINAL = json.dumps([{"id": at, "name": f"item-{at * 7919 % 1009}"} for at in range(200)], indent=2)


async def main() -> None:
    server = StdioServerParameters(command=sys.argv[1], args=["mcp", "--store", sys.argv[2]])
    async with stdio_client(server) as (read, write), ClientSession(read, write) as client:

        async def call(tool: str, fails: bool = False, **arguments: str) -> str:
            result = await client.call_tool(tool, arguments)
            assert bool(result.is_error) == fails, result
            return result.content[0].text

        await client.initialize()
        assert [tool.name for tool in (await client.list_tools()).tools] == ["compress", "retrieve", "stats"]
        short = await call("compress", text=ORIGINAL, level="strong")
        reference = re.match(r"\[ref (\d+)\]", short)[1]
        assert json.loads(await call("stats"))["tokens_saved"] > 2000
        assert await call("retrieve", ref=reference) == ORIGINAL
        assert '{"id":6,' in await call("retrieve", ref=reference, range="7")
        assert json.loads(await call("stats"))["tokens_saved"] < 0
        assert "not available" in await call("retrieve", fails=True, ref="1")
        assert "records 1-200" in await call("retrieve", fails=True, ref=reference, range="900")
        assert "They have: id, name" in await call("retrieve", fails=True, ref=reference, field="price")
        assert "the levels are" in await call("compress", fails=True, text="", level="harsh")


asyncio.run(main())
