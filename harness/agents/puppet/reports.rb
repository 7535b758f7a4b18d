# Reads a run's report as plain data, without loading Puppet.
require 'yaml'

def read_report(path)
  YAML.safe_load(File.read(path).gsub(%r{ !ruby/object:[\w:]+$}, ''), permitted_classes: [Symbol, Time], aliases: true)
end

def complaints(report)
  report['logs'].select { |log| %w[err alert emerg crit].include?(log['level'].to_s) }
end
