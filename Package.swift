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
]

/// Drops run-time exclusivity checks, for the targets on a query's path in which no callback
/// re-enters. Debug builds keep them, and every build keeps its bounds and overflow checks.
let neverReentered = [
  SwiftSetting.unsafeFlags(["-enforce-exclusivity=unchecked"], .when(configuration: .release))
]

/// Optimises for size, off a query's path. Code counts as resident memory too.
let cold = [SwiftSetting.unsafeFlags(["-Osize"], .when(configuration: .release))]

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
    name: name, dependencies: imports, path: layer.path(of: name), swiftSettings: common + extra,
    plugins: ["CheckImports"])
}

let package = Package(
  name: "pinion",
  targets: [
    wrapper("Primitives", in: .base, ["CPinion"], neverReentered),
    wrapper("Platform", in: .base, ["CPinion", "Primitives"]),
    safe("DNSWire", in: .base, ["Primitives"], neverReentered),

    .target(name: "CPinion", path: Layer.bindings.path(of: "CPinion")),
    .target(name: "CTOML", path: Layer.bindings.path(of: "CTOML")),
    wrapper("Archives", in: .bindings, ["CPinion", "Primitives", "TextTools"], cold),
    wrapper("Assets", in: .bindings, ["CPinion"], cold),
    wrapper("Curl", in: .bindings, ["CPinion", "OpenSSL", "Platform", "Primitives"]),
    wrapper("Hiredis", in: .bindings, ["CPinion"], cold),
    wrapper("HTTPCodecs", in: .bindings, ["CPinion", "Primitives"]),
    wrapper("OpenSSL", in: .bindings, ["CPinion", "Platform", "Primitives"], cold),
    wrapper("PropertyLists", in: .bindings, ["CPinion", "Primitives"], cold),
    wrapper("QUIC", in: .bindings, ["CPinion", "OpenSSL", "Platform", "Primitives"]),
    wrapper("SQLite", in: .bindings, ["CPinion"]),
    wrapper("TextTools", in: .bindings, ["CPinion", "Primitives"]),
    wrapper("TOML", in: .bindings, ["CTOML", "Primitives", "TextTools"], cold),
    wrapper("YAML", in: .bindings, ["CPinion"], cold),

    safe("Settings", in: .settings, ["DNSWire", "Primitives"]),

    safe(
      "Filtering", in: .engine, ["Assets", "DNSWire", "Primitives", "Settings", "TextTools"],
      neverReentered),
    safe("Forwarding", in: .engine, ["DNSWire", "Primitives", "Settings"]),
    safe("DNSSEC", in: .engine, ["DNSWire", "Forwarding", "OpenSSL", "Primitives", "Settings"]),
    safe(
      "Resolution", in: .engine,
      ["DNSSEC", "DNSWire", "Filtering", "Forwarding", "Primitives", "Settings"]),

    safe(
      "Trust", in: .network, ["OpenSSL", "Platform", "Primitives", "Settings", "TextTools"], cold),
    safe("HTTP", in: .network, ["HTTPCodecs", "Platform", "Primitives"]),
    safe(
      "Upstreams", in: .network,
      [
        "Curl", "DNSSEC", "DNSWire", "Forwarding", "Platform", "Primitives", "QUIC", "Resolution",
        "Settings", "Trust",
      ]),
    safe(
      "Listeners", in: .network,
      ["DNSWire", "HTTP", "Platform", "Primitives", "Resolution", "Settings", "Trust"]),

    safe("Downloads", in: .services, ["Curl", "Primitives", "Settings", "Trust"], cold),
    safe(
      "Lists", in: .services,
      [
        "Assets", "DNSWire", "Downloads", "Filtering", "HTTP", "Platform", "Primitives", "Settings",
        "TextTools",
      ], cold),
    safe(
      "PinUpdates", in: .services,
      ["Downloads", "OpenSSL", "Platform", "Primitives", "Settings", "TextTools", "Trust"], cold),
    safe(
      "Profiles", in: .services, ["OpenSSL", "Primitives", "PropertyLists", "Settings", "Trust"],
      cold),
    safe(
      "QueryLog", in: .services,
      ["DNSWire", "Filtering", "Platform", "Primitives", "Resolution", "SQLite", "Settings"],
      neverReentered),
    safe(
      "SharedState", in: .services,
      [
        "Hiredis", "OpenSSL", "Platform", "Primitives", "Settings", "TextTools", "Trust",
        "Upstreams",
      ], cold),

    safe(
      "Configuration", in: .formats,
      [
        "DNSWire", "Filtering", "Lists", "Platform", "Primitives", "Settings", "TextTools", "Trust",
        "YAML",
      ], cold
    ),
    safe(
      "Importers", in: .formats,
      [
        "Archives", "Configuration", "DNSWire", "Filtering", "Lists", "Platform", "Primitives",
        "SQLite", "Settings", "TOML", "TextTools",
      ], cold),

    safe(
      "Control", in: .control,
      [
        "Configuration", "DNSSEC", "DNSWire", "Filtering", "Forwarding", "Importers", "Lists",
        "OpenSSL", "PinUpdates", "Platform", "Primitives", "QueryLog", "Resolution", "Settings",
        "SharedState", "TextTools", "Trust", "Upstreams",
      ], cold),

    safe(
      "Admin", in: .faces,
      [
        "Assets", "Configuration", "Control", "DNSSEC", "DNSWire", "Filtering", "Forwarding",
        "HTTP", "Lists", "PinUpdates", "Platform", "Primitives", "Profiles", "QueryLog",
        "Resolution", "Settings", "SharedState", "TextTools", "Trust",
      ], cold),
    safe(
      "Daemon", in: .faces,
      [
        "Admin", "Configuration", "Control", "DNSWire", "Filtering", "Listeners", "PinUpdates",
        "Platform", "Primitives", "QueryLog", "Resolution", "Settings", "Trust", "Upstreams",
      ], cold),
    safe(
      "Commands", in: .faces,
      [
        "Archives", "Configuration", "Control", "DNSSEC", "DNSWire", "Daemon", "Filtering",
        "Forwarding", "HTTP", "Importers", "Lists", "OpenSSL", "PinUpdates", "Platform",
        "Primitives", "Profiles", "Resolution", "Settings", "SharedState", "TextTools", "Trust",
        "Upstreams",
      ], cold),
    .executableTarget(
      name: "pinion", dependencies: ["Commands", "Platform"], path: Layer.faces.path(of: "pinion"),
      swiftSettings: common + [.strictMemorySafety()],
      // Binding every symbol at the start lets their table be made read-only.
      linkerSettings: [.unsafeFlags(["-Xlinker", "-z", "-Xlinker", "now"])],
      plugins: ["CheckImports"]),

    // Stops the build unless each target imports exactly the targets that are listed for it here.
    .plugin(name: "CheckImports", capability: .buildTool()),
    .target(
      name: "FuzzTargets",
      dependencies: [
        "Archives", "Configuration", "DNSSEC", "DNSWire", "Filtering", "Forwarding", "Importers",
        "OpenSSL", "Primitives", "Resolution", "Settings", "TextTools",
      ], path: "Tests/Fuzz/Targets",
      swiftSettings: common, plugins: ["CheckImports"]),
    .testTarget(
      name: "UnitTests",
      dependencies: [
        "Admin", "Commands", "Configuration", "Control", "Curl", "DNSSEC", "DNSWire", "Filtering",
        "Forwarding", "FuzzTargets", "HTTP", "HTTPCodecs", "Hiredis", "Lists", "OpenSSL",
        "PinUpdates", "Platform", "Primitives", "Profiles", "PropertyLists", "QUIC", "QueryLog",
        "Resolution", "Settings", "SharedState", "TextTools", "Trust", "Upstreams",
      ], path: "Tests/Unit",
      swiftSettings: common, plugins: ["CheckImports"]),
  ],
  cLanguageStandard: .gnu2x,
  cxxLanguageStandard: .cxx17
)

// It has no `main` of its own, so it links only in the build that Tests/Fuzz/run asks for.
if Context.environment["PINION_FUZZ"] != nil {
  package.targets.append(
    .executableTarget(
      name: "fuzzer", dependencies: ["FuzzTargets", "Platform"], path: "Tests/Fuzz/Driver",
      swiftSettings: common + [.unsafeFlags(["-parse-as-library"])]))
}
