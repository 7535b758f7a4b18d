# Lists the functions, types and facts that an environment's files use, with Puppet's own parsers.
require 'erb'
require 'puppet'
require 'puppet/pops'
require 'ripper'
require 'set'
require 'yaml'

class Scan
  Model = Puppet::Pops::Model
  # The variables by which a manifest would test Puppet's version.
  VERSIONS = %w[puppetversion clientversion serverversion aio_agent_version].freeze

  attr_reader :files, :errors

  def initialize(root)
    @root = root
    @uses = []
    @errors = []
    # The variables that each file sets. One of them hides a fact of its name.
    @assigned = Hash.new { |all, file| all[file] = Set.new }
    names = Dir.glob('**/{*.pp,*.epp,*.erb,*.yaml,*.yml}', base: root).sort
    @files = names.reject { |name| name.match?(%r{\A[^/]+/[^/]+/(spec|tests|examples|plans)/|\Aspec/}) }
    @files.each { |name| scan(File.join(root, name)) }
  end

  def uses
    @uses.reject { |use| hidden?(use) }.map { |use| use.reject { |key, _| key == :reach } }.uniq
  end

  private

  def scan(file)
    source = File.read(file, mode: 'r:bom|utf-8').scrub
    case File.extname(file)
    when '.pp' then in_manifest(file, Puppet::Pops::Parser::EvaluatingParser.new.parse_string(source, file))
    when '.epp' then in_manifest(file, Puppet::Pops::Parser::EvaluatingParser::EvaluatingEppParser.new.parse_string(source, file))
    when '.erb' then in_erb(file, source)
    else in_hiera(file, source) if file.match?(%r{/hiera\.yaml\z|/(hiera)?data/})
    end
  rescue Puppet::Error, Psych::SyntaxError => e
    @errors << { file: file, line: e.respond_to?(:line) ? e.line : nil, message: e.message }
  end

  # `reach` is where a variable of the same name could be set: in the :file, the :module or the :site alone.
  def add(kind, name, file, line, reach: nil, guarded: false)
    @uses << { kind: kind, name: name, file: file, line: line, guarded: guarded, reach: reach } if name&.match?(/\A[\w:]+\z/)
  end

  def hidden?(use)
    within = { file: use[:file], module: use[:file][%r{\A#{Regexp.escape(@root)}/[^/]+/[^/]+/}] }[use[:reach]]
    places = ["#{@root}/manifests/", within].compact
    use[:reach] && @assigned.any? { |file, names| file.start_with?(*places) && names.include?(use[:name]) }
  end

  def in_manifest(file, program)
    reach = file.end_with?('.epp') ? :module : :file
    program._pcore_all_contents([]) do |node, above|
      reach = :module if node.is_a?(Model::HostClassDefinition) && node.parent_class
      note_assignment(file, node)
      kind, name, variable = use_in(node)
      next unless kind

      own_reach = variable && (name.start_with?('::') ? :site : reach)
      add(kind, name&.delete_prefix('::'), file, node.line, reach: own_reach, guarded: above.any? { |it| guard?(it) })
    end
  end

  def note_assignment(file, node)
    @assigned[file] << node.name if node.is_a?(Model::Parameter)
    return unless node.is_a?(Model::AssignmentExpression)

    targets = node.left_expr.is_a?(Model::LiteralList) ? node.left_expr.values : [node.left_expr]
    @assigned[file].merge(targets.filter_map { |target| variable(target) })
  end

  def use_in(node)
    case node
    when Model::VariableExpression then ['facts', variable(node), true]
    when Model::AccessExpression then ['facts', text(node.keys.first)] if facts?(node.left_expr)
    when Model::ResourceExpression then ['types', text(node.type_name)]
    when Model::CallNamedFunctionExpression then of_call(text(node.functor_expr), node.arguments)
    when Model::CallMethodExpression
      of_call(text(node.functor_expr.right_expr), [node.functor_expr.left_expr, *node.arguments])
    end
  end

  def of_call(name, arguments)
    return ['facts', text(arguments[0])&.split('.')&.first] if name == 'fact'
    return ['facts', text(arguments[1])&.split('.')&.first] if %w[get dig].include?(name) && facts?(arguments[0])

    ['functions', name]
  end

  def guard?(node)
    return false unless node.is_a?(Model::IfExpression)

    words = [node.test]
    node.test._pcore_all_contents([]) { |inner| words << inner }
    words.any? { |word| VERSIONS.include?((variable(word) || text(word))&.delete_prefix('::')) || text(word) == 'defined' }
  end

  def facts?(node)
    %w[facts ::facts].include?(variable(node))
  end

  def variable(node)
    text(node.expr) if node.is_a?(Model::VariableExpression)
  end

  def text(node)
    node.value if node.is_a?(Model::QualifiedName) || node.is_a?(Model::LiteralString)
  end

  # ERB keeps each piece of Ruby on its own line, behind one line that names the encoding.
  def in_erb(file, source)
    tokens = Ripper.lex(ERB.new(source, trim_mode: '-').src).reject { |_, kind| kind == :on_sp }
    tokens.each_with_index do |((line, _), kind, word), at|
      before = tokens[[at - 3, 0].max...at].map { |token| token[2] }.join
      if kind == :on_ivar
        add('facts', word.delete_prefix('@'), file, line - 1, reach: :module)
      elsif kind == :on_tstring_content && before.match?(/(@facts\[|scope\[|lookupvar\(?)["']\z/)
        reach = word.start_with?('::') ? :site : :module
        add('facts', word.delete_prefix('::'), file, line - 1, reach: (reach unless before.include?('@facts')))
      end
    end
  end

  def in_hiera(file, source)
    Psych.parse_stream(source, filename: file).grep(Psych::Nodes::Scalar).each do |scalar|
      scalar.value.scan(/%\{\s*(?:::)?(facts\.)?(\w+)[\s.}]/) do |is_fact, name|
        add('facts', name, file, scalar.start_line + 1, reach: (:site unless is_fact))
      end
    end
  end
end
