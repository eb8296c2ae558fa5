"""Settings for the .NET runtime under the tests' PowerShell."""

# By default .NET optimises code for a long life, which takes up to half the CPU time of a short one.
# The diagnostics sockets would stay in the temporary folder whenever a test kills PowerShell.
SHORT_LIVED = {
    "DOTNET_TieredCompilation": "0",
    "DOTNET_JITMinOpts": "1",
    "DOTNET_gcConcurrent": "0",
    "DOTNET_EnableWriteXorExecute": "0",
    "DOTNET_EnableDiagnostics": "0",
}
