"""The former name of the keeper."""

from tasks.runtime.keeper.client import Keeper

Guardian = Keeper
