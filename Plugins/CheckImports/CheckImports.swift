import Foundation
import PackagePlugin

/// Stops the build unless a target imports exactly what `Package.swift` lists for it. By itself,
/// SwiftPM lets a target import anything that happens to have been built before it.
@main struct CheckImports: BuildToolPlugin {
  /// The parts of the toolchain that any target may use.
  private static let toolchain: Set = ["Synchronization", "Testing"]

  func createBuildCommands(context: PluginContext, target: any Target) throws -> [Command] {
    let targets = Set(context.package.targets.map(\.name))
    var listed: Set<String> = []
    for case .target(let dependency) in target.dependencies where dependency.sourceModule != nil {
      listed.insert(dependency.name)
    }
    var unused = listed
    for file in target.sourceModule?.sourceFiles(withSuffix: "swift").map(\.url) ?? [] {
      for module in try imports(of: file) where !Self.toolchain.contains(module) {
        // libc and the C libraries come through CPinion.
        let needed = targets.contains(module) ? module : "CPinion"
        unused.remove(needed)
        if !listed.contains(needed) {
          Diagnostics.error(
            "\(file.lastPathComponent) imports \(module), but Package.swift does not list \(needed) for \(target.name)"
          )
        }
      }
    }
    for name in unused.sorted() {
      Diagnostics.error("Package.swift lists \(name) for \(target.name), which does not import it")
    }
    return []
  }

  private func imports(of file: URL) throws -> [String] {
    let declaration = try Regex<(Substring, Substring)>(
      #"^\s*(?:@\S+\s+)*(?:[a-z]+\s+)?import\s+(?:[a-z]+\s+)?([A-Z]\w*)"#)
    return try String(contentsOf: file, encoding: .utf8).split(separator: "\n")
      .filter { $0.contains("import ") }
      .compactMap { $0.firstMatch(of: declaration).map { String($0.1) } }
  }
}
