/// A company that runs root CAs. A provider moves between one operator's roots without notice, so
/// a preset pins them all.
///
/// The keys are those in Debian's ca-certificates 20250419, which packages Mozilla's root store.
/// Each comment is the name of the certificate's file there.
package enum RootOperator: String, CaseIterable, Sendable {
  case digiCert = "DigiCert"
  case google = "Google Trust Services"
  case sectigo = "Sectigo"
  case sslCom = "SSL.com"

  package var pins: [Pin] { digests.compactMap { try? Pin($0) } }

  private var digests: [String] {
    switch self {
    case .digiCert:
      [
        // DigiCert_Assured_ID_Root_CA
        "I/Lt/z7ekCWanjD0Cvj5EqXls2lOaThEA0H2Bg4BT/o=",
        // DigiCert_Assured_ID_Root_G2
        "8ca6Zwz8iOTfUpc8rkIPCgid1HQUT+WAbEIAZOFZEik=",
        // DigiCert_Assured_ID_Root_G3
        "Fe7TOVlLME+M+Ee0dzcdjW/sYfTbKwGvWJ58U7Ncrkw=",
        // DigiCert_Global_Root_CA
        "r/mIkG3eEpVdm+u/ko/cwxzOMo1bk4TyHIlByibiA5E=",
        // DigiCert_Global_Root_G2
        "i7WTqTvh0OioIruIfFR4kMPnBqrS2rdiVPl/s2uC/CY=",
        // DigiCert_Global_Root_G3
        "uUwZgwDOxcBXrQcntwu+kYFpkiVkOaezL0WYEZ3anJc=",
        // DigiCert_High_Assurance_EV_Root_CA
        "WoiWRyIOVNa9ihaBciRSC7XHjliYS9VwUGOIud4PB18=",
        // DigiCert_TLS_ECC_P384_Root_G5
        "oC+voZLIy4HLE0FVT5wFtxzKKokLDRKY1oNkfJYe+98=",
        // DigiCert_TLS_RSA4096_Root_G5
        "ape1HIIZ6T5d7GS61YBs3rD4NVvkfnVwELcCRW4Bqv0=",
        // DigiCert_Trusted_Root_G4
        "Wd8xe/qfTwq3ylFNd3IpaqLHZbh2ZNCLluVzmeNkcpw=",
      ]
    case .google:
      [
        // GTS_Root_R1
        "hxqRlPTu1bMS/0DITB1SSu0vd4u/8l8TjPgfaAp63Gc=",
        // GTS_Root_R2
        "Vfd95BwDeSQo+NUYxVEEIlvkOlWY2SalKK1lPhzOx78=",
        // GTS_Root_R3
        "QXnt2YHvdHR3tJYmQIr0Paosp6t/nggsEGD4QJZ3Q0g=",
        // GTS_Root_R4
        "mEflZT5enoR1FuXLgYYGqnVEoZvmf9c2bVBpiOjYQ0c=",
        // GlobalSign_ECC_Root_CA_-_R4
        "CLOmM1/OXvSPjw5UOYbAf9GKOxImEp9hhku9W90fHMk=",
      ]
    case .sectigo:
      [
        // COMODO_Certification_Authority
        "AG1751Vd2CAmRCxPGieoDomhmJy4ezREjtIZTBgZbV4=",
        // COMODO_ECC_Certification_Authority
        "58qRu/uxh4gFezqAcERupSkRYBlBAvfcw7mEjGPLnNU=",
        // COMODO_RSA_Certification_Authority
        "grX4Ta9HpZx6tSHkmCrvpApTQGo67CYDnvprLg5yRME=",
        // Sectigo_Public_Server_Authentication_Root_E46
        "sLVjNUaFYfW7n6EtgBeEpjOlcnBdNPMrZDRF36iwBdE=",
        // Sectigo_Public_Server_Authentication_Root_R46
        "Douxi77vs4G+Ib/BogbTFymEYq0QSFXwSgVCaZcI09Q=",
        // USERTrust_ECC_Certification_Authority
        "ICGRfpgmOUXIWcQ/HXPLQTkFPEFPoDyjvH7ohhQpjzs=",
        // USERTrust_RSA_Certification_Authority
        "x4QzPSC810K5/cMjb05Qm4k3Bw5zBn4lTdO/nEW/Td4=",
      ]
    case .sslCom:
      [
        // SSL.com_EV_Root_Certification_Authority_ECC
        "NIdnza073SiyuN1TUa7DDGjOxc1p0nbfOCfbxPWAZGQ=",
        // SSL.com_EV_Root_Certification_Authority_RSA_R2
        "fNZ8JI9p2D/C+bsB3LH3rWejY9BGBDeW0JhMOiMfa7A=",
        // SSL.com_Root_Certification_Authority_ECC
        "oyD01TTXvpfBro3QSZc1vIlcMjrdLTiL/M9mLCPX+Zo=",
        // SSL.com_Root_Certification_Authority_RSA
        "0cRTd+vc1hjNFlHcLgLCHXUeWqn80bNDH/bs9qMTSPo=",
        // SSL.com_TLS_ECC_Root_CA_2022
        "G/ANXI8TwJTdF+AFBM8IiIUPEv0Gf6H5LA/b9guG4yE=",
        // SSL.com_TLS_RSA_Root_CA_2022
        "K89VOmb1cJAN3TK6bf4ezAbJGC1mLcG2Dh97dnwr3VQ=",
      ]
    }
  }
}
