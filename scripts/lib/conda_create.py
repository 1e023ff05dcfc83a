"""Install packages from conda-forge on a machine that has no conda client.

Usage: conda_create.py PREFIX SPEC...

The work is done by py-rattler, the conda project's own library, which pip can install.
"""

import asyncio
import sys

from rattler import VirtualPackage, install, solve


async def create(prefix: str, specs: list[str]) -> None:
    records = await solve(["conda-forge"], specs, virtual_packages=VirtualPackage.detect())
    await install(records, target_prefix=prefix, show_progress=False)


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    asyncio.run(create(sys.argv[1], sys.argv[2:]))
