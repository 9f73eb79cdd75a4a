// swift-tools-version: 6.2
import PackageDescription

let common: [SwiftSetting] = [
  .treatAllWarnings(as: .error),
  .enableExperimentalFeature("Lifetimes"),
]

/// Lets other targets inline and specialise this one's code, for the targets on the query path.
/// The default and `-cross-module-optimization` both pass over `package` declarations.
let inlined: [SwiftSetting] = [
  .unsafeFlags(["-enable-cmo-everything"], .when(configuration: .release))
]

/// With `inlined`, several targets emit the same specialisation of a generic function.
let duplicatesAllowed = LinkerSetting.unsafeFlags(["-Xlinker", "-z", "-Xlinker", "muldefs"])

/// A target in which the compiler refuses unsafe code.
func safe(_ name: String, _ imports: [Target.Dependency], _ extra: [SwiftSetting] = []) -> Target {
  wrapper(name, imports, extra + [.strictMemorySafety()])
}

/// A target that wraps raw memory, system calls or a C library.
func wrapper(_ name: String, _ imports: [Target.Dependency], _ extra: [SwiftSetting] = []) -> Target
{
  .target(name: name, dependencies: imports, swiftSettings: common + extra)
}

let package = Package(
  name: "pinion",
  targets: [
    .target(name: "CPinion"),
    wrapper("Primitives", [], inlined),
    wrapper("TextTools", ["CPinion", "Primitives"]),
    safe("DNSWire", ["Primitives"], inlined),
    safe("Filtering", ["DNSWire", "TextTools"]),
    safe("Resolution", ["Filtering"], inlined),
    wrapper("Platform", ["CPinion", "Primitives"]),
    wrapper("Trust", ["Platform"]),
    wrapper("Downloads", ["Trust"]),
    wrapper("HTTP", ["Platform"]),
    wrapper("Lists", ["Downloads", "Filtering"]),
    wrapper("Upstreams", ["Resolution", "Trust"]),
    safe("Listeners", ["HTTP", "Resolution", "Trust"]),
    wrapper("Configuration", ["Lists", "Upstreams"]),
    wrapper("Profiles", ["Configuration"]),
    wrapper("QueryLog", ["Configuration"]),
    wrapper("Admin", ["HTTP", "Profiles", "QueryLog"]),
    safe("Daemon", ["Admin", "Listeners"]),
    safe("Commands", ["Daemon"]),
    .executableTarget(
      name: "pinion", dependencies: ["Commands"], swiftSettings: common,
      // Binding every symbol at the start lets their table be made read-only.
      linkerSettings: [duplicatesAllowed, .unsafeFlags(["-Xlinker", "-z", "-Xlinker", "now"])]),
    .target(
      name: "FuzzTargets", dependencies: ["Configuration"], path: "Tests/Fuzz/Targets",
      swiftSettings: common),
    .testTarget(
      name: "UnitTests", dependencies: ["Commands", "FuzzTargets"], path: "Tests/Unit",
      swiftSettings: common),
  ],
  cLanguageStandard: .gnu2x
)

// It has no `main` of its own, so it links only in the build that Tests/Fuzz/run asks for.
if Context.environment["PINION_FUZZ"] != nil {
  package.targets.append(
    .executableTarget(
      name: "fuzzer", dependencies: ["FuzzTargets"], path: "Tests/Fuzz/Driver",
      swiftSettings: common + [.unsafeFlags(["-parse-as-library"])],
      linkerSettings: [duplicatesAllowed]))
}
