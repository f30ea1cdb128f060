"""``python -m rs_bnglgan``, which is how ``torchrun`` starts the command."""

from importlib import import_module

import_module(".cli.main", __package__).main()
