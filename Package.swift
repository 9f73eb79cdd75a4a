// swift-tools-version: 6.2
import PackageDescription

let common: [SwiftSetting] = [
  .treatAllWarnings(as: .error),
  // A file sees only the members of the modules that it imports itself.
  .enableUpcomingFeature("MemberImportVisibility"),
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

/// The folders under `Sources`, from the bottom up. docs/architecture.md describes them.
enum Layer: String {
  case base, bindings, settings, engine, network, services, formats, control, faces

  func path(of target: String) -> String {
    let folder = rawValue.prefix(1).uppercased() + rawValue.dropFirst()
    return folder == target ? "Sources/\(target)" : "Sources/\(folder)/\(target)"
  }
}

/// A target in which the compiler refuses unsafe code.
func safe(
  _ name: String, in layer: Layer, _ imports: [Target.Dependency], _ extra: [SwiftSetting] = []
) -> Target {
  wrapper(name, in: layer, imports, extra + [.strictMemorySafety()])
}

/// A target that wraps raw memory, system calls or a C library.
func wrapper(
  _ name: String, in layer: Layer, _ imports: [Target.Dependency], _ extra: [SwiftSetting] = []
) -> Target {
  .target(
    name: name, dependencies: imports, path: layer.path(of: name), swiftSettings: common + extra)
}

let package = Package(
  name: "pinion",
  targets: [
    .target(name: "CPinion", path: Layer.bindings.path(of: "CPinion")),
    wrapper("Primitives", in: .base, ["CPinion"], inlined),
    wrapper("TextTools", in: .bindings, ["CPinion", "Primitives"]),
    safe("DNSWire", in: .base, ["Primitives"], inlined),
    wrapper("Assets", in: .bindings, ["CPinion"], cold),
    wrapper("OpenSSL", in: .bindings, ["CPinion", "Platform", "Primitives"], cold),
    wrapper("Curl", in: .bindings, ["CPinion", "OpenSSL", "Platform", "Primitives"]),
    wrapper("HTTPCodecs", in: .bindings, ["CPinion", "Curl", "OpenSSL", "Primitives"]),
    wrapper("YAML", in: .bindings, ["CPinion", "Curl", "Primitives"], cold),
    wrapper("SQLite", in: .bindings, ["CPinion"]),
    wrapper("PropertyLists", in: .bindings, ["CPinion", "Curl", "Primitives"], cold),
    safe(
      "PinUpdates", in: .services,
      ["Curl", "Downloads", "OpenSSL", "Platform", "Primitives", "Settings", "TextTools", "Trust"],
      cold),
    safe("Settings", in: .settings, ["Curl", "DNSWire", "OpenSSL", "Primitives"], cold),
    safe(
      "Filtering", in: .engine,
      ["Curl", "DNSWire", "OpenSSL", "Primitives", "Settings", "TextTools"],
      hot),
    safe("Forwarding", in: .engine, ["DNSWire", "OpenSSL", "Primitives", "Settings"], hot),
    safe(
      "Resolution", in: .engine,
      ["Curl", "DNSWire", "Filtering", "Forwarding", "OpenSSL", "Primitives", "Settings"], hot),
    wrapper("Platform", in: .base, ["CPinion", "Primitives"], hot),
    safe(
      "Trust", in: .network,
      ["Curl", "OpenSSL", "Platform", "Primitives", "Settings", "TextTools"], cold),
    safe(
      "Downloads", in: .services, ["Curl", "Primitives", "Settings", "Trust"], cold),
    safe("HTTP", in: .network, ["Curl", "HTTPCodecs", "OpenSSL", "Platform", "Primitives"]),
    safe(
      "Lists", in: .services,
      [
        "Assets", "Curl", "DNSWire", "Downloads", "Filtering", "OpenSSL", "Platform", "Primitives",
        "Resolution", "Settings", "TextTools",
      ], cold),
    safe(
      "Upstreams", in: .network,
      [
        "Curl", "DNSWire", "Forwarding", "OpenSSL", "Platform", "Primitives", "Resolution",
        "Settings", "Trust",
      ],
      hot),
    safe(
      "Listeners", in: .network,
      ["DNSWire", "HTTP", "OpenSSL", "Platform", "Primitives", "Resolution", "Settings", "Trust"],
      hot),
    safe(
      "Configuration", in: .formats,
      [
        "Curl", "DNSWire", "Filtering", "Lists", "OpenSSL", "Platform", "Primitives", "Resolution",
        "Settings", "TextTools", "Trust", "Upstreams", "YAML",
      ], cold),
    safe(
      "Profiles", in: .services,
      ["OpenSSL", "Primitives", "PropertyLists", "Settings", "Trust", "Upstreams"],
      cold),
    safe(
      "QueryLog", in: .services,
      [
        "Curl", "DNSWire", "Filtering", "Platform", "Primitives", "Resolution", "SQLite",
        "Settings",
      ],
      hot),
    safe(
      "Control", in: .control,
      [
        "Configuration", "Curl", "DNSWire", "Filtering", "Lists", "OpenSSL", "PinUpdates",
        "Platform", "Primitives", "QueryLog", "Resolution", "Settings", "TextTools", "Trust",
        "Upstreams",
      ], cold),
    safe(
      "Admin", in: .faces,
      [
        "Assets", "Configuration", "Control", "DNSWire", "Forwarding", "HTTP", "Lists", "OpenSSL",
        "PinUpdates", "Platform", "Primitives", "Profiles", "QueryLog", "Resolution", "Settings",
        "TextTools", "Trust", "Upstreams",
      ], cold),
    safe(
      "Daemon", in: .faces,
      [
        "Admin", "Configuration", "Control", "Curl", "DNSWire", "Filtering", "Listeners",
        "PinUpdates", "Platform", "Primitives", "QueryLog", "Resolution", "Settings", "Trust",
        "Upstreams",
      ], cold),
    safe(
      "Commands", in: .faces,
      [
        "Admin", "Configuration", "Control", "Curl", "DNSWire", "Daemon", "Filtering", "Forwarding",
        "HTTP", "Lists", "OpenSSL", "PinUpdates", "Platform", "Primitives", "Profiles",
        "Resolution", "Settings", "TextTools", "Trust", "Upstreams",
      ], cold),
    .executableTarget(
      name: "pinion", dependencies: ["Commands"], path: Layer.faces.path(of: "pinion"),
      swiftSettings: common,
      // Binding every symbol at the start lets their table be made read-only.
      linkerSettings: [duplicatesAllowed, .unsafeFlags(["-Xlinker", "-z", "-Xlinker", "now"])]),
    .target(
      name: "FuzzTargets",
      dependencies: [
        "Configuration", "DNSWire", "Filtering", "Forwarding", "Primitives", "Resolution",
        "Settings", "TextTools",
      ], path: "Tests/Fuzz/Targets",
      swiftSettings: common),
    .testTarget(
      name: "UnitTests",
      dependencies: [
        "Admin", "Commands", "Configuration", "Control", "Curl", "DNSWire", "Filtering",
        "Forwarding", "FuzzTargets", "HTTPCodecs", "Lists", "OpenSSL", "PinUpdates", "Platform",
        "Primitives", "Profiles", "PropertyLists", "QueryLog", "Resolution", "Settings",
        "TextTools", "Trust", "Upstreams",
      ], path: "Tests/Unit",
      swiftSettings: common),
  ],
  cLanguageStandard: .gnu2x
)

// It has no `main` of its own, so it links only in the build that Tests/Fuzz/run asks for.
if Context.environment["PINION_FUZZ"] != nil {
  package.targets.append(
    .executableTarget(
      name: "fuzzer", dependencies: ["Curl", "FuzzTargets", "Platform"], path: "Tests/Fuzz/Driver",
      swiftSettings: common + [.unsafeFlags(["-parse-as-library"])],
      linkerSettings: [duplicatesAllowed]))
}
