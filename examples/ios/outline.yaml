# Not verified on a simulator or a device. It needs macOS, Xcode, `--backend local`, a booted simulator, and
# `appium` running with its XCUITest driver.
goal: Keep the app from crashing at checkout
verify: ["recipe:checks-out"]
sideEffects: [device]
providers:
  simulator:
    settings:
      server: http://127.0.0.1:4723
      using: accessibility id
      log: syslog
      capabilities:
        platformName: iOS
        appium:automationName: XCUITest
        appium:deviceName: iPhone 16
        appium:bundleId: com.example.Shop
recipes:
  checks-out:
    steps:
      - do: build
        command: xcodebuild -quiet -scheme Shop -sdk iphonesimulator -derivedDataPath build && touch build/started
      - do: launch
        command: xcrun simctl install booted build/Build/Products/Debug-iphonesimulator/Shop.app
      - {do: tap, target: checkout}
      - {do: view-tree, matches: [Thank you]}
      - {do: screenshot}
      - {do: logs, lacks: [Fatal error]}
      - do: crash
        command: find ~/Library/Logs/DiagnosticReports -name 'Shop*.ips' -newer build/started -exec cat {} +
        lacks: ["."]
