import Commands
import Glibc

exit(runPinion(Array(CommandLine.arguments.dropFirst())))
