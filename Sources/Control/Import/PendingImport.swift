import Configuration
import Importers
import Platform
import Primitives

/// Another server's file on its way in: uploaded in pieces, read by a child process, and previewed.
///
/// The upload and the result are files without a name, so they take no memory, and go when this does.
package final class PendingImport {
  package static let pieceLimit = 512 << 10
  /// How long one is kept after its last use.
  package static let lifetime = Interval.minutes(30)
  private static let shownNames = 200

  private enum Stage {
    case uploading(File)
    case read(output: File)
    case failed(Failure)
  }

  package let id = UInt64.random(in: 0 ... .max).padded(to: 16, radix: 16)
  package private(set) var received = 0
  /// Whether a preview is being made.
  package private(set) var isBusy = false
  /// What the last preview described.
  package private(set) var plan: ImportPlan?
  private let size: Int
  private let controller: Controller
  private var stage: Stage

  package init(size: Int, for controller: Controller) throws(Failure) {
    guard size <= PeerImport.sizeLimit else {
      throw .usage(
        "the file is over the limit of \(PeerImport.sizeLimit >> 20) MiB. For a Pi-hole, copy its "
          + "folder /etc/pihole to pinion's machine, and run \"pinion import FOLDER\" there.")
    }
    self.size = size
    self.controller = controller
    stage = .uploading(try File.temporary(in: controller.stateFolder.path))
  }

  package func append(_ piece: [UInt8], at offset: Int) throws(Failure) {
    guard case .uploading(let file) = stage, piece.count <= size - received else {
      throw .usage("this piece is beyond the file's size of \(size) bytes. Start again.")
    }
    guard offset == received else { throw .usage("offset: the next piece starts at \(received).") }
    do { try file.write(piece.span) } catch {
      stage = .failed(error)
      throw error
    }
    received += piece.count
  }

  /// The whole result, as `pinion import` prints it.
  package func yaml() throws(Failure) -> String {
    guard case .read(let output) = stage else { throw .usage("ask for the preview first.") }
    return try ImportProcess.Output(reading: output).yaml + "\n"
  }

  /// Reads the file if that has not been done, and describes what it would do to the present settings.
  package func preview(completion: @escaping (Result<JSON, Failure>) -> Void) throws(Failure) {
    switch stage {
    case .failed(let failure): throw failure
    case .read(let output): makePlan(from: output, completion: completion)
    case .uploading(let upload):
      guard received == size else {
        throw .usage("only \(received) of the file's \(size) bytes have arrived.")
      }
      let output = try File.temporary(in: controller.stateFolder.path)
      read(upload, into: output, completion: completion)
    }
  }

  private func read(
    _ upload: File, into output: File, completion: @escaping (Result<JSON, Failure>) -> Void
  ) {
    isBusy = true
    controller.loop.offload { () -> Failure? in
      do throws(Failure) { try ImportProcess.run(on: upload, into: output) } catch { return error }
      return nil
    } completion: { [self] failure in
      isBusy = false
      if let failure {
        stage = .failed(failure)
        return completion(.failure(failure))
      }
      stage = .read(output: output)
      makePlan(from: output, completion: completion)
    }
  }

  private func makePlan(from output: File, completion: @escaping (Result<JSON, Failure>) -> Void) {
    isBusy = true
    plan = nil
    let edited = controller.state.edited
    controller.loop.offload { () -> Result<(plan: ImportPlan, preview: JSON), Failure> in
      do throws(Failure) {
        let result = try ImportProcess.Output(reading: output)
        let plan = try ImportPlan(adding: result.settings(), to: edited, at: Clock.wall)
        return .success((plan, Self.describe(plan, of: result)))
      } catch {
        return .failure(
          .usage("this does not fit here: \(error). \(ImportProcess.commandAdvice)"))
      }
    } completion: { [self] result in
      isBusy = false
      plan = try? result.get().plan
      completion(result.map(\.preview))
      ServerProcess.trimMemory()
    }
  }

  private static func describe(_ plan: ImportPlan, of result: ImportProcess.Output) -> JSON {
    func notes(_ severity: ImportNote.Severity) -> [String] {
      result.notes.filter { $0["severity"].string == severity.rawValue }.compactMap {
        $0["text"].string
      }
    }
    let carried = plan.carried.map { topic, names -> JSON in
      ["kind": topic, "count": names.count, "names": Array(names.prefix(shownNames))]
    }
    return [
      "peer": result.peer, "warnings": notes(.critical) + plan.warnings, "carried": carried,
      "omitted": plan.omissions + notes(.omitted), "changed": notes(.changed),
      "existing": plan.remarks,
    ]
  }
}
