import Commands
import Platform

Environment.exit(status: runPinion(Array(CommandLine.arguments.dropFirst())))
