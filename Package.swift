// swift-tools-version: 6.2
import PackageDescription

let common: [SwiftSetting] = [
  .treatAllWarnings(as: .error),
  .enableExperimentalFeature("Lifetimes"),
  // A function that looks into a name, or a value that holds one, first copies its 256 bytes, unless
  // the parameter is `@_addressable`.
  .enableExperimentalFeature("AddressableParameters"),
  // Swift 6.3 turns a function's array literals into numbered globals. With `inlined`, each target
  // numbers them in its own order and the linker merges them by name, so literals change places.
  .unsafeFlags(["-Xllvm", "-sil-disable-pass=object-outliner"], .when(configuration: .release)),
]

func inRelease(_ flag: String) -> [SwiftSetting] {
  [.unsafeFlags([flag], .when(configuration: .release))]
}

/// For the targets on the query path, where run-time exclusivity checks cost a tenth of pinion's own
/// time. Debug builds keep them, and every build keeps its bounds and overflow checks.
let hot = inRelease("-enforce-exclusivity=unchecked")

/// Also lets other targets inline and specialise this one's code. The default and
/// `-cross-module-optimization` both pass over `package` declarations.
let inlined = hot + inRelease("-enable-cmo-everything")

/// Code counts as resident memory too.
let cold = inRelease("-Osize")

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
    wrapper("Primitives", ["CPinion"], inlined),
    wrapper("TextTools", ["CPinion", "Primitives"]),
    safe("DNSWire", ["Primitives"], inlined),
    safe("Filtering", ["DNSWire", "TextTools"], hot),
    safe("Resolution", ["Filtering"], hot),
    wrapper("Platform", ["CPinion", "Primitives"], hot),
    wrapper("Trust", ["Platform"], cold),
    wrapper("Downloads", ["Trust"], cold),
    wrapper("HTTP", ["Platform"]),
    wrapper("Lists", ["Downloads", "Filtering"], cold),
    wrapper("Upstreams", ["Resolution", "Trust"], hot),
    safe("Listeners", ["HTTP", "Resolution", "Trust"], hot),
    wrapper("Configuration", ["Lists", "Upstreams"], cold),
    wrapper("Profiles", ["Configuration"], cold),
    wrapper("QueryLog", ["Configuration"], hot),
    wrapper("Admin", ["HTTP", "Profiles", "QueryLog"], cold),
    safe("Daemon", ["Admin", "Listeners"], cold),
    safe("Commands", ["Daemon"], cold),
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
