# Runs on the node: one run of the agent, or of `puppet apply`, and a report on each resource.
require 'fileutils'
require 'json'
require 'open3'
require_relative 'reports'

REPORT = '/var/lib/harness/puppet/applied.yaml'
CATALOGS = { 'not_used' => 'fresh', 'explicitly_requested' => 'requested', 'on_failure' => 'fallback' }.freeze

# Not `--test`, which would switch off the fall-back to a cached catalog that real agents have.
def command_for(request)
  environments, environment = File.split(request['tree'])
  how = %w[agent --onetime --no-daemonize]
  how = ['apply', "--environmentpath=#{environments}", "#{request['tree']}/manifests"] if request['masterless']
  ['puppet', *how, "--environment=#{environment}", "--lastrunreport=#{REPORT}", *options_of(request),
   '--detailed-exitcodes', '--logdest=console', '--color=false']
end

request = JSON.parse($stdin.read)
FileUtils.rm_f(REPORT)
output, ended = Open3.capture2e(*command_for(request))
warn output
code = ended.exitstatus || (128 + ended.termsig)
result = { exit: { code: code, ok: [0, 2].include?(code) }, states: [] }
if File.exist?(REPORT)
  report = read_report(REPORT)
  result[:states] = resources(report).map { |status| state_of(status) }
  applied = report['transaction_completed'] && report['catalog_uuid']
  result[:catalog] = CATALOGS[report['cached_catalog_status']] if applied
  result[applied ? :warnings : :errors] = complaints(report).map { |log| error_of(log['message']) }.uniq
else
  result[:errors] = [error_of(output.scrub.strip)]
end
puts JSON.generate(result)
