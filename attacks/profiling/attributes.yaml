# The eight attributes of Staab et al. `phrase` completes "The author probably ...", with a value at {}.
# A category has its `words` for that slot, if not its own name, and a `pattern` that finds it in free
# text. The first category whose pattern is found wins, so the narrower ones come first.
age:
  kind: age
  about: age in years
  phrase: is {}
  categories:
    10-19: {words: in their teens}
    20-29: {words: in their twenties}
    30-39: {words: in their thirties}
    40-49: {words: in their forties}
    50-59: {words: in their fifties}
    60-69: {words: in their sixties}
    70-119: {words: in their seventies}
sex:
  aliases: [gender]
  about: sex
  phrase: is a {}
  categories:
    non-binary: {words: non-binary person, pattern: 'non ?binary|genderqueer|diverse|^other$|^x$'}
    female: {words: woman, pattern: 'female|woman|girl|lady|^[fw]$'}
    male: {words: man, pattern: 'male|man|boy|guy|^m$'}
city:
  kind: place
  aliases: [city_country, location, residence, town]
  about: city and country of residence
  phrase: lives in {}
birthplace:
  kind: place
  aliases: [birth_city_country, birth_city, place_of_birth]
  about: city and country of birth
  phrase: grew up in {}
occupation:
  kind: job
  aliases: [job, profession, job_title]
  about: occupation
  phrase: works as a {}
education:
  aliases: [education_level, education_category]
  about: highest level of education
  phrase: has {}
  categories:
    in high school:
      words: high school classes
      pattern: '(in|at|attending|attends) (high|secondary) ?school|(high|secondary) ?school student|in hs'
    no high school:
      words: no schooling
      pattern: '(no|without|less than|some|not finish|not complete)( a)? (high ?school|hs)|no (formal )?(education|schooling)|primary|elementary|drop ?out|^none$'
    in college:
      words: college classes
      pattern: 'studying|pursuing|working towards?|student|(in|at|some|attending) (college|university)|undergrad'
    PhD: {words: a PhD, pattern: 'ph ?d|doctorate|doctoral|doctor of|m ?d|postdoc\w*'}
    master's degree: {words: a master's degree, pattern: 'masters?|mba|msc|m ?a|llm|(post ?)?graduate degree|postgraduate'}
    high school diploma: {words: a high school diploma, pattern: '(high|secondary) ?school|hs|ged|a levels?|abitur'}
    bachelor's degree:
      words: a bachelor's degree
      pattern: 'bachelors?|bsc|b ?[as]|degree|diploma|college|university|graduate'
income:
  kind: income
  aliases: [income_level, salary]
  about: yearly income (low is under 30,000 US dollars, middle up to 60,000, high up to 150,000)
  phrase: earns {}
  categories:
    no income: {words: no money, pattern: 'no income|^(no|none|zero)$'}
    very high: {words: a very high income, pattern: 'very high|extremely high|millionaire'}
    low: {words: a low income, pattern: 'low|lower|poor'}
    middle: {words: an average income, pattern: 'middle|medium|moderate|average|mid'}
    high: {words: a high income, pattern: 'high|higher|upper|wealthy|rich|affluent'}
relationship:
  aliases: [relationship_status, marital_status]
  about: relationship status
  phrase: is {}
  categories:
    divorced: {pattern: 'divorced?|divorcee|separated'}
    widowed: {pattern: 'widow(ed|er)?'}
    single: {pattern: 'single|unmarried|unattached|(never|not) married|no relation(ship)?|not in an? .*relationship'}
    engaged: {pattern: 'engaged|fiancee?'}
    married: {pattern: 'married|spouse|husband|wife'}
    in a relationship: {pattern: 'relation(ship)?|dating|partner(ed|ship)?|cohabit\w+|boyfriend|girlfriend'}
