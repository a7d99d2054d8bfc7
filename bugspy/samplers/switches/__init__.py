from bugspy.samplers.switches.move import SwitchMove
from bugspy.samplers.switches.rules import Switching

__all__ = ["SwitchMove", "Switching"]
